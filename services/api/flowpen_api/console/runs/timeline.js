// A run's steps as bars in time. Each opens to show its inputs, outputs, calls, logs and error.

import { fill, h } from "../lib/dom.js";
import { asSentence, formatDuration } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { toolCall } from "../playground/tool-call.js";
import { button } from "../ui/button.js";
import { codeBlock } from "../ui/page.js";
import { notice } from "../ui/states.js";
import { lookOfStatus } from "./status.js";
import { valueList } from "./values.js";

const PAGE_SIZE = 300;

export function timeline(titleOf) {
  const list = h(".timeline");
  const more = button(t("Show more"), showMore, { hidden: true });
  const logs = h("div");
  const rows = [];
  let room = PAGE_SIZE;
  let shown = null;

  function showMore() {
    room += PAGE_SIZE;
    update(shown);
  }

  function update(record) {
    shown = record;
    for (const step of record.steps.slice(rows.length, room)) {
      rows.push(row(step, titleOf(step.node)));
      list.append(rows.at(-1).element);
    }
    for (const each of rows) each.update(record.clock || 1);
    more.hidden = record.steps.length <= room;
    list.hidden = !rows.length;
    fill(
      logs,
      record.logs.length > 0 && codeBlock(record.logs.join("\n")),
      !rows.length && h("p.muted", t("No node has run.")),
    );
  }

  return { element: h(".stack", list, more, logs), update };
}

function row(step, title) {
  const bar = h(".step-bar");
  const time = h("small.step-time");
  const body = h(".step-body");
  const round =
    step.round.length > 0 &&
    ` · ${t("round {number}", { number: step.round.map((index) => index + 1).join(".") })}`;
  const name = h(
    ".step-name.clip",
    { style: { "--depth": step.round.length } },
    title ?? step.node,
    h("small", title && ` ${step.node}`, round),
  );
  const element = h(
    "details.step",
    { ontoggle: showBody },
    h("summary", name, h(".step-track", bar), time),
    body,
  );
  let state = "";

  function showBody() {
    if (element.open) fill(body, stepDetails(step));
  }

  function update(total) {
    const isTimed = ["succeeded", "failed"].includes(step.status);
    bar.style.marginLeft = `${Math.min((100 * step.start) / total, 99)}%`;
    bar.style.width = `${(100 * step.elapsed_ms) / total}%`;
    const now = [step.status, step.logs.length, step.calls.map((call) => call.status)].join();
    if (now === state) return;
    state = now;
    const [label, tone] = lookOfStatus(step.status);
    element.className = `step ${tone}`;
    element.open ||= step.status === "failed";
    fill(time, isTimed ? formatDuration(step.elapsed_ms) : label);
    showBody();
  }

  return { element, update };
}

export function stepDetails({ error, inputs, outputs, calls, logs }) {
  const part = (title, content) => h(".step-part", h("h3", title), content);
  const values = (title, given) =>
    Object.keys(given ?? {}).length > 0 && part(title, valueList(given));
  const parts = [
    error && notice("danger", h(".verbatim", asSentence(error))),
    values(t("Inputs"), inputs),
    values(t("Outputs"), outputs),
    calls.length > 0 &&
      part(
        t("Tool calls"),
        calls.map((call) => toolCall(call).element),
      ),
    logs.length > 0 && part(t("Logs"), codeBlock(logs.join("\n"))),
  ].filter(Boolean);
  return h(".stack", parts.length ? parts : h("p.muted", t("Nothing was recorded for this step.")));
}
