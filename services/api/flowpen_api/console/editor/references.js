// Controls for a node's fields, which may hold references to earlier outputs.

import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { iconButton } from "../ui/button.js";
import { anyControl, jsonControl, standardControl } from "../ui/form/controls.js";
import { choicesOf, isRecord } from "../ui/form/schema.js";
import { menu } from "../ui/menu.js";

const PLAIN = /^[\w-]+$/;
const SPELLINGS = {
  flowpen: (node, name) =>
    `{{ ${node}${PLAIN.test(name) ? `.${name}` : `[${JSON.stringify(name)}]`} }}`,
  dify: (node, name) => `{{#${node}.${name}#}}`,
  ragflow: (node, name) => `{${node}@${name}}`,
};

/** What the node can refer to, as `{ label, text }`. */
export function referencesFor(view, node, variables) {
  const spell = SPELLINGS[view.format];
  if (!spell) return [];
  const isOwn = view.format === "flowpen";
  const earlier = reachable(view, node.id, "target", "source");
  const later = reachable(view, node.id, "source", "target");
  const owners = new Set([null]);
  for (let id = node.parent; id; id = view.nodes.find((each) => each.id === id).parent)
    owners.add(id);

  const outputs = view.nodes.flatMap((other) => {
    // In Flowpen's format a reference makes the edge. In the others the edge must be there.
    const isInSight = isOwn
      ? owners.has(other.parent) && !later.has(other.id)
      : earlier.has(other.id);
    const isUsable = (output) => {
      if (owners.has(other.id)) return output.in_body;
      if (other.parent === node.id) return true;
      return other !== node && isInSight && !output.in_body && (isOwn || !output.branch);
    };
    return other.outputs.filter(isUsable).map((output) => [other.id, output.name]);
  });
  const inputs = view.inputs
    .filter((spec) => spec.kind === "field")
    .map(({ name }) => ["inputs", name]);
  const given = isOwn ? [...inputs, ...variables.map((name) => ["vars", name])] : [];
  const titleOf = (id) => (isOwn ? id : view.nodes.find((each) => each.id === id).title);
  return [...outputs, ...given].map(([id, name]) => ({
    label: `${titleOf(id)}.${name}`,
    text: spell(id, name),
  }));
}

function reachable({ edges }, id, from, to) {
  const found = new Set([id]);
  for (const each of found) {
    for (const edge of edges)
      if (edge[from] === each && edge.kind !== "return") found.add(edge[to]);
  }
  return found;
}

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

function faithfulControl(schema, value, options, isOwnFormat) {
  const shape = Array.isArray(value) ? "array" : isRecord(value) ? "object" : typeof value;
  const wanted = schema.type === "integer" ? "number" : schema.type;
  if (value != null && wanted && shape !== wanted && !choicesOf(schema))
    return anyControl(schema, value, options);
  const isLoose = ["array", "object"].includes(wanted) && !schema.properties && !schema.items?.type;
  if (isLoose && !isOwnFormat) return jsonControl(schema, value, options);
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
