// The control for one value, chosen by its schema. Each is `{ element, read(), input? }`, where
// `input` is what the label names, and `read` gives undefined for an empty one.

import { h, uniqueId } from "../../lib/dom.js";
import { t } from "../../lib/i18n.js";
import { listControl, mappingControl } from "./collections.js";
import { fieldsOf } from "./fields.js";
import { choicesOf, isRecord } from "./schema.js";

const INPUT_TYPES = { password: "password", email: "email", uri: "url", date: "date" };

export function controlFor(schema, value, options) {
  return options.control?.(schema, value, options) ?? standardControl(schema, value, options);
}

export function standardControl(schema, value, options) {
  const choices = choicesOf(schema);
  if (choices) return selectControl(choices, schema, value, options);
  if (schema.format === "json") return jsonControl(schema, value, options);
  if (schema.properties) return nestedControl(schema, value, options);
  switch (schema.type) {
    case "boolean":
      return switchControl(schema, value);
    case "integer":
    case "number":
      return numberControl(schema, value, options);
    case "string":
      return textControl(schema, value, options);
    case "array":
      return listControl(schema, value, options);
    case "object":
      return mappingControl(schema, value, options);
    default:
      return anyControl(schema, value, options);
  }
}

/** `format` may be "multiline" or "code". `examples` are offered while typing. */
export function textControl(schema, value, { required }) {
  const isLong = ["multiline", "code"].includes(schema.format) || value?.includes?.("\n");
  const suggestions = schema.examples?.map((example) => h("option", { value: example }));
  const list = suggestions && h("datalist", { id: uniqueId() }, suggestions);
  const input = h(isLong ? "textarea" : "input", {
    type: isLong ? null : (INPUT_TYPES[schema.format] ?? "text"),
    class: schema.format === "code" && "mono",
    value: value ?? "",
    placeholder: schema["x-placeholder"] ?? schema.default,
    autocomplete: schema["x-autocomplete"] ?? "off",
    spellcheck: String(schema.format === "multiline"),
    minlength: schema.minLength,
    maxlength: schema.maxLength,
    list: list?.id,
    required,
  });
  return {
    element: list ? h("div", input, list) : input,
    input,
    read: () => input.value || undefined,
  };
}

function numberControl(schema, value, { required }) {
  const element = h("input", {
    type: "number",
    step: schema.type === "integer" ? 1 : "any",
    min: schema.minimum,
    max: schema.maximum,
    value: value ?? "",
    placeholder: schema["x-placeholder"] ?? schema.default,
    required,
  });
  return { element, read: () => (element.value === "" ? undefined : element.valueAsNumber) };
}

function switchControl(schema, value) {
  const checked = value ?? schema.default ?? false;
  const element = h("input.switch", { type: "checkbox", role: "switch", checked });
  return { element, read: () => element.checked };
}

function selectControl(choices, schema, value, { required }) {
  const current = value ?? schema.default ?? (required ? choices[0]?.[0] : undefined);
  const all = [...choices];
  if (!required && schema.default == null) all.unshift([undefined, "—"]);
  if (!all.some(([each]) => each === current)) all.push([current, String(current ?? "—")]);
  const items = all.map(([each, label]) => h("option", { selected: each === current }, label));
  const element = h("select", items);
  return { element, read: () => all[element.selectedIndex][0] };
}

function nestedControl(schema, value, options) {
  const fields = fieldsOf(schema, isRecord(value) ? value : {}, options);
  fields.element.classList.add("nested");
  const read = () => (Object.keys(fields.read()).length ? fields.read() : undefined);
  return { element: fields.element, read };
}

export function jsonControl(schema, value, options) {
  const text = value === undefined ? "" : JSON.stringify(value, null, 2);
  const { input } = textControl(
    { "x-placeholder": schema["x-placeholder"], format: "code" },
    text,
    options,
  );
  const isValid = () => !input.value.trim() || parsed(input.value) !== undefined;
  input.oninput = () => input.setCustomValidity(isValid() ? "" : t("This is not valid JSON."));
  return { element: input, read: () => parsed(input.value) };
}

/** Text, unless it reads as JSON. Text that would so be misread is shown in quotes. */
export function anyControl(schema, value, options) {
  const isText = typeof value === "string" && parsed(value) === undefined;
  const text = value === undefined ? "" : isText ? value : JSON.stringify(value, null, 2);
  const shape = { format: "multiline", "x-placeholder": schema["x-placeholder"] };
  const control = textControl(shape, text, options);
  control.input.classList.add("short");
  const read = () => {
    const json = parsed(control.input.value);
    return json === undefined ? control.read() : json;
  };
  return { ...control, read };
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
