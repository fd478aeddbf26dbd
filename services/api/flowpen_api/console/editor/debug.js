// The drawer that runs one node alone, in the sandbox, with typed inputs.

import { saveToRun } from "../flows/saving.js";
import { api, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { inputForm } from "../playground/inputs.js";
import { RunRecord } from "../runs/record.js";
import { runBadge } from "../runs/status.js";
import { stepDetails } from "../runs/timeline.js";
import { button, iconButton } from "../ui/button.js";
import { emptyState, loaded, notice } from "../ui/states.js";

export function debugDrawer(draft, { lastRun, signal }) {
  const element = h("section.drawer", { hidden: true, "aria-label": t("Run this node") });

  async function open(id) {
    if (!(await saveToRun(draft))) return;
    const route = path`/flows/${draft.id}/nodes/${id}/run`;
    const hint = t("It runs in the sandbox, without the nodes before it.");
    const result = h(
      ".panel-body.stack",
      { "aria-live": "polite" },
      emptyState({ icon: "bug", title: t("Not run yet"), hint }),
    );

    async function submit(inputs) {
      if (!(await saveToRun(draft))) return;
      const record = new RunRecord(await api.post(route, { inputs }));
      await record.follow(signal, () => fill(result, outcome(record, id)));
    }

    const inputs = loaded(async () => {
      const specs = (await api.get(route)).inputs;
      return inputForm(specs, { values: lastValues(specs, lastRun()), submit, label: t("Run") });
    });
    const close = () => {
      element.hidden = true;
    };
    fill(
      element,
      h(
        "header.row",
        h("h2.grow.clip", t("Run {name} alone", { name: draft.node(id).title })),
        iconButton("close", t("Close"), close),
      ),
      h(".panel-body", inputs),
      result,
    );
    element.hidden = false;
  }

  return { element, open };
}

/** What the nodes before it gave in the playground, unless the preview of that was cut. */
function lastValues(specs, record) {
  const values = {};
  for (const [node, step] of record?.latest ?? []) {
    for (const [output, value] of Object.entries(step.outputs ?? {})) {
      const isWanted = specs.some((spec) => spec.name === `${node}.${output}`);
      if (isWanted && !/…|"<\w+>"/.test(JSON.stringify(value))) values[`${node}.${output}`] = value;
    }
  }
  return values;
}

function outcome(record, id) {
  const { run } = record;
  const step = record.latest.get(id);
  const outputs = run.status === "succeeded" ? run.outputs : undefined;
  return [
    h(
      ".row",
      h(".grow", runBadge(run.status)),
      !record.isOver && button(t("Stop"), () => record.cancel(), { kind: "small", icon: "stop" }),
      h("a", { href: `#/runs/${run.id}` }, t("Timeline")),
    ),
    run.error && !step?.error && notice("danger", run.error.message),
    step && stepDetails({ ...step, outputs }),
  ];
}
