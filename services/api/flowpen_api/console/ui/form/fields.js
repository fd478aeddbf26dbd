// The labelled fields of an object's schema.

import { fill, h, uniqueId } from "../../lib/dom.js";
import { asSentence } from "../../lib/format.js";
import { t } from "../../lib/i18n.js";
import { controlFor } from "./controls.js";
import { isShown, plain, titleOf } from "./schema.js";

/**
 * Gives `{ element, read(), showProblems(problems) }`. Fields marked `x-advanced` are folded away
 * unless they have a value, or it is "always".
 * `options.control(schema, value, options)` may give a control of its own,
 * as `{ element, read() }`.
 */
export function fieldsOf(schema, values = {}, options = {}) {
  const within = { root: schema, ...options };
  const fields = Object.entries(schema.properties ?? {}).map(([name, property]) => {
    const required = schema.required?.includes(name);
    return field(name, plain(property, within.root), values[name], { ...within, name, required });
  });
  const isFolded = (each) =>
    each.schema["x-advanced"] === "always" ||
    (each.schema["x-advanced"] && values[each.name] == null);
  const folded = fields.filter(isFolded).map((each) => each.element);
  const element = h(
    ".fields",
    { oninput: showAndHide },
    fields.filter((each) => !isFolded(each)).map((each) => each.element),
    folded.length > 0 && h("details", h("summary", t("More options")), h(".fields", folded)),
  );

  function currentValue(name) {
    const found = fields.find((each) => each.name === name);
    return found?.read() ?? found?.schema.default;
  }

  function showAndHide() {
    for (const each of fields) {
      // A disabled fieldset also takes its inputs out of the browser's validation.
      each.element.hidden = each.element.disabled = !isShown(each.schema, currentValue);
    }
  }

  function read() {
    const pairs = fields.filter((each) => !each.element.hidden).map((f) => [f.name, f.read()]);
    return Object.fromEntries(pairs.filter(([, value]) => value !== undefined));
  }

  /** Returns the problems that belong to no field here. */
  function showProblems(problems) {
    const placed = fields.flatMap((each) => each.takeProblems(problems));
    return problems.filter((problem) => !placed.includes(problem));
  }

  showAndHide();
  return { element, read, showProblems };
}

function field(name, schema, value, options) {
  const id = uniqueId();
  const control = controlFor(schema, value, options);
  const title = titleOf(name, schema);
  const label = h("label", { for: id }, title);
  const error = h(".field-error", { id: `${id}-error`, role: "alert" });
  const input = control.input ?? control.element;
  input.id = id;
  input.setAttribute("aria-describedby", `${id}-hint ${id}-error`);
  if (!input.labels) Object.assign(input, { role: "group", ariaLabel: title });
  const element = h(
    "fieldset.field",
    { class: input.type === "checkbox" && "inline", "data-field": name },
    label,
    control.element,
    schema.description && h("small.hint", { id: `${id}-hint` }, withCode(schema.description)),
    error,
  );

  function takeProblems(problems) {
    const own = element.hidden ? [] : problems.filter((problem) => fieldOf(problem) === name);
    const messages = own.map(({ message }) => message.replace(`${name}: `, ""));
    fill(
      error,
      messages.map((message) => h("div", asSentence(message))),
    );
    input.ariaInvalid = own.length ? "true" : null;
    if (own.length) element.closest("details")?.setAttribute("open", "");
    return own;
  }

  return { name, schema, element, read: control.read, takeProblems };
}

function fieldOf({ field: path, message }) {
  return (path ?? /^([\w.]+): /.exec(message)?.[1])?.split(/[.[]/)[0];
}

/** Descriptions mark names with backticks. */
export function withCode(text) {
  return text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));
}
