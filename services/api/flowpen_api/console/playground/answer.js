// A run's answer as it grows: tool calls, the reply, its sources, and a pause or an error.

import { fill, h } from "../lib/dom.js";
import { asSentence } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { valueList } from "../runs/values.js";
import { notice } from "../ui/states.js";
import { markdown } from "./markdown.js";
import { pauseForm } from "./pause.js";
import { toolCall } from "./tool-call.js";

/** `follow` is called to read on after a pause has been answered. */
export function answerOf(record, { titleOf, follow }) {
  const calls = h(".answer-part");
  const reply = h(".answer-part.reply");
  const ending = h(".answer-part");
  const shownCalls = new Map();
  const shown = { text: "", state: "" };

  async function resume(answer) {
    await record.resume(answer);
    follow();
  }

  function update() {
    for (const call of record.calls.values()) {
      if (!shownCalls.has(call))
        calls.append(shownCalls.set(call, toolCall(call)).get(call).element);
      shownCalls.get(call).update();
    }
    if (shown.text !== record.text) fill(reply, markdown(record.text));
    const state = `${record.run.status} ${record.run.resumes}`;
    if (shown.state !== state) fill(ending, endingOf(record.run, titleOf, resume));
    Object.assign(shown, { text: record.text, state });
  }

  return { element: h(".answer", calls, reply, ending), update };
}

function endingOf({ status, pause, error, outputs, text }, titleOf, resume) {
  const { $sources: sources = [], ...named } = outputs;
  switch (status) {
    case "paused":
      return pauseForm(pause, resume);
    case "failed":
      return notice(
        "danger",
        error.node && h("strong", titleOf(error.node) ?? error.node),
        h(".verbatim", asSentence(error.message)),
      );
    case "cancelled":
      return h("p.muted", t("The run was cancelled."));
    case "succeeded": {
      // Some formats repeat the reply among the outputs.
      const news = Object.entries(named).filter(
        ([, value]) => !text || (value?.text ?? value) !== text,
      );
      return [
        sources.map(source),
        news.length > 0 && valueList(Object.fromEntries(news)),
        !text && !news.length && h("p.muted", t("The run gave no reply and no outputs.")),
      ];
    }
    default:
      return h(".working", { role: "status", "aria-label": t("Running") });
  }
}

/** Passages are numbered in the order in which the run found them, as the model saw them. */
function source({ document, place, text }, index) {
  const name = [document, place].filter(Boolean).join(", ");
  return h(
    "details.source",
    h("summary", h("span.badge.info", index + 1), h("span.clip", name)),
    h("p.verbatim", text),
  );
}
