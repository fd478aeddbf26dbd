// The panel for the flow as a whole, shown while no node is selected.

import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { markdown } from "../playground/markdown.js";
import { section } from "../ui/page.js";
import { referringControls } from "./field-controls.js";
import { liveForm, mergedChange } from "./live-form.js";
import { referencesFor } from "./references.js";

const INPUT_TYPES = [
  "text",
  "number",
  "integer",
  "boolean",
  "object",
  "list",
  "file",
  "files",
  "any",
];

export function flowDetails(draft, { variables, signal }) {
  const { view } = draft;
  const labels = liveForm(draft, {
    schema: { properties: labelFields() },
    values: view,
    operationsFor: (changes) => {
      const given = Object.entries(changes).map(([name, value]) => [name, value ?? ""]);
      return [{ op: "set_flow", ...Object.fromEntries(given) }];
    },
    signal,
  });
  const notes = view.notes
    .filter((note) => note.text.trim())
    .map((note) => h(".item", h(".grow", markdown(note.text))));
  const content = [
    h("p.muted.about", t("Select a node to change it. Drag from its dot to connect it.")),
    labels.element,
    view.format === "flowpen" && declarations(draft, variables, signal).element,
    notes.length > 0 && section({ title: t("Notes") }, h(".items", notes)),
  ];
  return { content, update() {} };
}

function labelFields() {
  return {
    name: { type: "string", title: t("Name") },
    description: { type: "string", format: "multiline", title: t("Description") },
    endpoint_name: {
      type: "string",
      title: t("Endpoint name"),
      description: t("Stands for the flow's id in addresses."),
    },
  };
}

function declarations(draft, variables, signal) {
  const { inputs, outputs, state } = draft.view;
  const literal = { "x-literal": true };
  const input = {
    ...literal,
    required: ["name"],
    properties: {
      name: { type: "string", title: t("Name"), ...literal },
      type: { enum: INPUT_TYPES, default: "text", title: t("Type"), ...literal },
      title: { type: "string", title: t("Title"), "x-advanced": true, ...literal },
      default: { title: t("Default"), "x-advanced": true, ...literal },
      required: {
        "x-advanced": false,
        type: "boolean",
        default: true,
        title: t("Required"),
        ...literal,
      },
    },
  };
  const properties = {
    inputs: {
      type: "array",
      items: input,
      title: t("Inputs"),
      description: t("Named values that a caller gives."),
      ...literal,
    },
    outputs: {
      type: "object",
      title: t("Outputs"),
      description: t("The run's named results."),
      ...literal,
    },
    state: {
      type: "object",
      additionalProperties: literal,
      title: t("Conversation state"),
      "x-advanced": true,
      ...literal,
    },
  };
  const declared = inputs.filter((spec) => spec.kind === "field");
  const values = {
    inputs: declared.map(({ name, type, title, required, default: given }) => ({
      name,
      type,
      required,
      title: title || undefined,
      default: given ?? undefined,
    })),
    outputs,
    state: Object.keys(state).length ? state : undefined,
  };
  const known = {
    inputs: declared.map(({ name }) => name),
    outputs: Object.keys(outputs),
    state: Object.keys(state),
  };

  function operationsFor(changes) {
    const named = (changes.inputs ?? [])
      .filter(({ name }) => name)
      .map(({ name, ...rest }) => [name, rest]);
    const now = { ...changes, ...("inputs" in changes && { inputs: Object.fromEntries(named) }) };
    // Setting each name first lets it be removed whether or not an earlier step still declares it.
    const steps = [{ op: "set_flow" }, { op: "set_flow" }];
    for (const [key, mapping = {}] of Object.entries(now)) {
      steps[0][key] = Object.fromEntries(
        known[key].map((name) => [name, key === "inputs" ? {} : ""]),
      );
      steps[1][key] = mergedChange(known[key], mapping);
      known[key] = [...new Set([...known[key], ...Object.keys(mapping)])];
    }
    return steps;
  }

  const references = () => referencesFor(draft.view, { id: null, parent: null }, variables);
  const control = referringControls(references, true);
  return liveForm(draft, { schema: { properties }, values, control, operationsFor, signal });
}
