// One call of a tool: its progress while it works, and then its arguments and its result.

import { fill, h } from "../lib/dom.js";
import { formatDuration } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { valueList } from "../runs/values.js";
import { icon } from "../ui/icons.js";

export function toolCall(call) {
  const summary = h("summary");
  const body = h("div");
  const element = h("details.tool-call", { class: call.parent && "inner" }, summary, body);
  let state = "";

  function update() {
    const now = `${call.status} ${call.progress.length}`;
    if (now === state) return;
    state = now;
    const isRunning = call.status === "running";
    const { message, done, total } = call.progress.at(-1) ?? {};
    element.dataset.status = call.status;
    fill(
      summary,
      isRunning ? h(".spinner") : icon(call.status === "succeeded" ? "check" : "close"),
      h("code.clip", call.tool),
      h("small.clip.grow", isRunning ? message : call.error),
      isRunning && total > 0 && h("progress", { max: total, value: done ?? 0 }),
      !isRunning && h("small", formatDuration(call.elapsed_ms ?? 0)),
    );
    const parts = [
      [t("Arguments"), call.arguments],
      [t("Progress"), call.progress.map((each) => each.message).join("\n") || undefined],
      [t("Result"), call.result ?? call.error],
    ];
    fill(body, valueList(Object.fromEntries(parts.filter(([, value]) => value !== undefined))));
  }

  update();
  return { element, update };
}
