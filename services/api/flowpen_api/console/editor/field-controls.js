// Controls for a node's fields, which may hold references to earlier outputs.

import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { iconButton } from "../ui/button.js";
import { anyControl, jsonControl, standardControl } from "../ui/form/controls.js";
import { choicesOf, isRecord } from "../ui/form/schema.js";
import { menu } from "../ui/menu.js";

/** For a form's `control`. A value that its schema's control would change is shown as it is written. */
export function referringControls(references, isOwnFormat) {
  return (schema, value, options) => {
    const control = faithfulControl(
      schema,
      value,
      { ...options, required: false, isNested: true },
      isOwnFormat,
    );
    keepUntouched(control, value);
    // A list or a number that is still empty can be a reference as a whole.
    const canBeReplaced =
      isOwnFormat &&
      value === undefined &&
      !options.isNested &&
      !control.element.matches("select, .switch");
    if (schema["x-literal"] || !(isText(control) || canBeReplaced) || !references().length)
      return control;
    return withMenu(control, references, options);
  };
}

/** A change to one part of a list or an object then leaves the other parts exactly as they were. */
function keepUntouched(control, value) {
  const { read } = control;
  const first = JSON.stringify(read());
  control.read = () => {
    const now = read();
    return JSON.stringify(now) === first ? value : now;
  };
}

const isText = (control) => control.input?.matches("textarea, [type=text]");

/** Within a list's item, the rarer fields are folded away. */
function compact(schema) {
  const fold = ([name, field], index) => [
    name,
    { "x-advanced": index > 1 && !schema.required?.includes(name), ...field },
  ];
  return schema.properties
    ? { ...schema, properties: Object.fromEntries(Object.entries(schema.properties).map(fold)) }
    : schema;
}

/** For a list that nothing describes, such as the messages of a prompt in Dify. */
function schemaOfRecords(records) {
  const described = records.flatMap(Object.entries).map(([name, value]) => {
    const type = value === null ? undefined : shapeOf(value);
    const format = ["text", "content", "description"].includes(name) ? "multiline" : undefined;
    return [name, { type, format, "x-advanced": name === "id" && "always" }];
  });
  return { properties: Object.fromEntries(described) };
}

const shapeOf = (value) => (Array.isArray(value) ? "array" : typeof value);

function faithfulControl(schema, value, options, isOwnFormat) {
  const wanted = schema.type === "integer" ? "number" : schema.type;
  if (value != null && wanted && shapeOf(value) !== wanted && !choicesOf(schema))
    return anyControl(schema, value, options);
  const isLoose = ["array", "object"].includes(wanted) && !schema.properties && !schema.items?.type;
  if (isLoose && !isOwnFormat) {
    const isTable = Array.isArray(value) && value.length > 0 && value.every(isRecord);
    if (!isTable) return jsonControl(schema, value, options);
    return standardControl({ ...schema, items: schemaOfRecords(value) }, value, options);
  }
  return standardControl(compact(schema), value ?? (wanted ? undefined : value), options);
}

function withMenu(first, references, options) {
  let control = first;

  function insert(text) {
    if (!isText(control)) {
      const written = anyControl({}, undefined, { ...options, required: false });
      control.element.replaceWith(written.element);
      control = written;
    }
    const { input } = control;
    input.setRangeText(text, input.selectionStart, input.selectionEnd, "end");
    input.focus();
    input.dispatchEvent(new Event("input", { bubbles: true }));
  }

  const items = () =>
    references().map(({ label, text }) => ({ label, icon: "link", action: () => insert(text) }));
  const trigger = iconButton("variable", t("Insert a reference"), null, { kind: "quiet small" });
  return {
    element: h(".with-references", control.element, menu(items, trigger)),
    input: control.input ?? control.element,
    read: () => control.read(),
  };
}
