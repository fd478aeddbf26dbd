// A node's forms, made from what the server says of it: its fields, its code and its settings.

import { t, translatedName } from "../lib/i18n.js";
import { textControl } from "../ui/form/controls.js";
import { referringControls } from "./field-controls.js";
import { liveForm, mergedChange } from "./live-form.js";
import { referencesFor } from "./references.js";

export function fieldsForm(draft, node, variables, signal) {
  const { view } = draft;
  const references = () => referencesFor(draft.view, draft.node(node.id) ?? node, variables);
  const control = referringControls(references, view.format === "flowpen");
  if (node.any_field) return argumentsForm(draft, node, control, signal);

  const fields =
    view.format === "flowpen" ? node.fields.toSorted((a, b) => weight(b) - weight(a)) : node.fields;
  const properties = Object.fromEntries(
    fields.map((field) => [field.name, schemaOf(view, node, field, variables)]),
  );
  const shown = (field) =>
    takesVariable(field)
      ? field.variable
      : field.is_set || field.value === false
        ? field.value
        : null;
  const values = Object.fromEntries(fields.map((field) => [field.name, shown(field) ?? undefined]));

  function operationsFor(changes) {
    const change = { op: "configure", node: node.id, fields: {}, variables: {}, unset: [] };
    for (const [name, value] of Object.entries(changes)) {
      const field = node.fields.find((each) => each.name === name);
      if (value === undefined) change.unset.push(name);
      else change[takesVariable(field) ? "variables" : "fields"][name] = value;
    }
    return [change];
  }

  return liveForm(draft, { schema: { properties }, values, control, operationsFor, signal });
}

/** What is required or is long text matters most. */
const weight = (field) => Number(field.required || field.schema.format === "multiline");

const takesVariable = (field) =>
  field.secret
    ? (field.schema.type ?? "string") === "string"
    : field.variable !== null && !String(field.value).includes("{");

function schemaOf(view, node, field, variables) {
  const edge = view.edges.find((each) => each.target === node.id && each.field === field.name);
  const source = view.format === "langflow" && view.nodes.find((each) => each.id === edge?.source);
  const common = {
    title: translatedName(field.title) + (field.required ? " *" : ""),
    "x-advanced": field.advanced && !edge && (view.format === "flowpen" || "always"),
    "x-literal": view.format === "flowpen" && !field.connectable,
  };
  if (takesVariable(field)) {
    const description =
      field.is_set && !field.variable
        ? t("Its value is hidden. Choose a variable to replace it.")
        : t("Reads one of the tenant's variables.");
    return { ...common, enum: variables, description, "x-literal": true };
  }
  const hidden = field.secret && t("Hidden, since it holds a secret. Typing replaces it.");
  const placeholder = hidden || (source && t("From {name}", { name: source.title }));
  return { ...field.schema, ...common, ...(placeholder && { "x-placeholder": placeholder }) };
}

/** For code that takes whatever it is given by name. A secret is not shown, and so not touched. */
function argumentsForm(draft, node, control, signal) {
  const visible = node.fields.filter((field) => !field.secret);
  const first = Object.fromEntries(visible.map(({ name, value }) => [name, value]));
  const known = new Set(Object.keys(first));
  const given = {
    type: "object",
    title: t("Arguments"),
    description: t("Each is given to the code by its name."),
    "x-literal": true,
  };

  function operationsFor({ given: fields = {} }) {
    const unset = Object.keys(mergedChange(known, fields)).filter(
      (name) => !Object.hasOwn(fields, name),
    );
    for (const name of Object.keys(fields)) known.add(name);
    return [{ op: "configure", node: node.id, fields, unset }];
  }

  return liveForm(draft, {
    schema: { properties: { given } },
    values: { given: first },
    control,
    operationsFor,
    signal,
  });
}

export function codeForm(draft, node, signal) {
  const control = (schema, value) => {
    const made = textControl(schema, value, {});
    made.input.classList.add("code-input");
    return made;
  };
  return liveForm(draft, {
    schema: { properties: { code: { format: "code", title: t("Code") } } },
    values: node,
    control,
    operationsFor: ({ code = "" }) => [{ op: "configure", node: node.id, code }],
    signal,
  });
}

export function settingsForm(draft, node, signal) {
  const title = { type: "string", title: t("Title") };
  const properties = { title, ...(draft.view.format === "flowpen" && ownSettings(node)) };

  function operationsFor(changes) {
    const { title: newTitle = "", ...rest } = changes;
    const settings = Object.fromEntries(
      Object.entries(rest).map(([name, value]) => [name, value ?? null]),
    );
    return [
      { op: "configure", node: node.id, settings, ...("title" in changes && { title: newTitle }) },
    ];
  }

  const values = { title: node.title, ...node.settings };
  return liveForm(draft, { schema: { properties }, values, operationsFor, signal });
}

function ownSettings(node) {
  const ways = {
    fail: t("Fail the run"),
    default: t("Give default outputs"),
    route: t("Leave by an error branch"),
  };
  const names = node.fields.map((field) => field.name);
  return {
    tool_mode: {
      type: "boolean",
      title: t("Offer as a tool"),
      description: t("An agent calls it, and it does not run by itself."),
    },
    timeout_s: { type: "number", minimum: 0, title: t("Time limit in seconds") },
    retry: {
      title: t("Retries"),
      properties: {
        times: { type: "integer", minimum: 1, title: t("Further tries") },
        delay_s: { type: "number", minimum: 0, title: t("Seconds between them") },
      },
    },
    on_error: {
      title: t("If it fails"),
      default: "fail",
      anyOf: Object.entries(ways).map(([way, label]) => ({ const: way, title: label })),
    },
    defaults: { type: "object", title: t("Default outputs"), "x-show-if": { on_error: "default" } },
    ...(names.length && {
      editable: {
        type: "array",
        items: { enum: names },
        title: t("Fields that a runner may tweak"),
      },
    }),
  };
}
