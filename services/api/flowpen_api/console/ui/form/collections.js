// Controls for lists and mappings, whose rows can be added and removed.

import { h } from "../../lib/dom.js";
import { t } from "../../lib/i18n.js";
import { button, iconButton } from "../button.js";
import { controlFor } from "./controls.js";
import { plain } from "./schema.js";

export function listControl(schema, value, options) {
  const itemSchema = plain(schema.items || {}, options.root);
  const rows = rowsOf(value ?? [], (item) => itemControl(itemSchema, item, options));
  return { element: rows.element, read: () => unlessUnset(rows.read(), rows.read(), value) };
}

export function mappingControl(schema, value, options) {
  const valueSchema = plain(schema.additionalProperties || {}, options.root);
  const rows = rowsOf(Object.entries(value ?? {}), ([name, item] = []) => {
    const key = h("input", { value: name ?? "", placeholder: t("Name"), "aria-label": t("Name") });
    const control = itemControl(valueSchema, item, options);
    return {
      element: h(".pair", key, control.element),
      read: () => (key.value ? [key.value, control.read() ?? ""] : undefined),
    };
  });
  const read = () => unlessUnset(Object.fromEntries(rows.read()), rows.read(), value);
  return { element: rows.element, read };
}

/** Removing the last row gives an empty value, so that saving it clears the stored one. */
function unlessUnset(result, rows, first) {
  return rows.length || first != null ? result : undefined;
}

function itemControl(schema, value, options) {
  const control = controlFor(schema, value, { ...options, required: false });
  (control.input ?? control.element).ariaLabel = t("Value");
  return control;
}

function rowsOf(items, makeControl) {
  const controls = new Set();
  const changed = () => element.dispatchEvent(new Event("input", { bubbles: true }));
  const adder = button(t("Add"), addEmpty, { kind: "small", icon: "plus" });
  const element = h(".rows", adder);

  function add(item) {
    const control = makeControl(item);
    const remove = () => {
      controls.delete(control);
      row.remove();
      adder.focus();
      changed();
    };
    const row = h(".rows-item", control.element, iconButton("close", t("Remove"), remove));
    controls.add(control);
    adder.before(row);
    return row;
  }

  function addEmpty() {
    add().querySelector("input, textarea, select")?.focus();
    changed();
  }

  for (const item of items) add(item);
  const read = () => [...controls].map((each) => each.read()).filter((each) => each !== undefined);
  return { element, read };
}
