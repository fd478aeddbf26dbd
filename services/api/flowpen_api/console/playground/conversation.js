// The turns of the playground. Each is one run, and they share a session.

import { api } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { can } from "../lib/session.js";
import { RunRecord } from "../runs/record.js";
import { durationOf, tokensOf } from "../runs/status.js";
import { button } from "../ui/button.js";
import { icon } from "../ui/icons.js";
import { reporting, toast } from "../ui/toast.js";
import { answerOf } from "./answer.js";

const NEAR_THE_END = 80;

/** By flow, its turns. They are there again after a look at another page. */
const kept = new Map();

export function conversation(flowId, { scroller, signal, beforeRun, onProgress, titleOf }) {
  if (!kept.has(flowId)) kept.set(flowId, []);
  const turns = kept.get(flowId);
  const element = h(".turns", { role: "log" });

  function show({ text, files, record }) {
    const foot = h(".row.turn-foot");
    const follow = () => reporting(() => record.follow(signal, update));
    const answer = answerOf(record, { titleOf, follow });
    let status = null;

    async function stop() {
      const wasPaused = record.run.status === "paused";
      await record.cancel();
      if (wasPaused) follow();
    }

    function update() {
      const isAtEnd =
        scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END;
      answer.update();
      if (status !== record.isOver) fill(foot, footOf(record, stop));
      status = record.isOver;
      if (isAtEnd) scroller.scrollTop = scroller.scrollHeight;
      if (turns.at(-1)?.record === record) onProgress(record);
    }

    const attached = files.map((name) => h(".row", icon("attach"), h("span.clip", name)));
    element.append(
      h(
        ".turn",
        (text || files.length > 0) && h(".question", text, attached),
        answer.element,
        foot,
      ),
    );
    scroller.scrollTop = scroller.scrollHeight;
    if (record.isOver) update();
    else follow();
  }

  /** Resolves to whether a run has started. `request` may upload files, so it is asked last. */
  async function start({ text, files = [], inSession }, request) {
    const last = turns.at(-1)?.record;
    if (inSession && last && !last.isOver) {
      toast(t("Wait for the last run, answer it or stop it."), "danger");
      return false;
    }
    if (!(await beforeRun())) return false;
    const session_id = inSession ? last?.run.session_id : undefined;
    const extras = { trace: can("member"), cite: can("member") };
    const run = await api.post("/runs", {
      flow_id: flowId,
      session_id,
      ...extras,
      ...(await request()),
    });
    turns.push({ text, files: files.map((file) => file.name), record: new RunRecord(run) });
    show(turns.at(-1));
    return true;
  }

  function clear() {
    turns.length = 0;
    fill(element);
    onProgress(null);
  }

  turns.forEach(show);
  return { element, start, clear };
}

function footOf(record, stop) {
  const { run } = record;
  if (!record.isOver) return button(t("Stop"), stop, { kind: "small", icon: "stop" });
  const cost = [durationOf(run), tokensOf(run)].filter(Boolean).map((each) => `${each} · `);
  return h("small", cost, h("a", { href: `#/runs/${run.id}` }, t("Timeline")));
}
