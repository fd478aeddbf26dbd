// Asks which output goes into which field, where a drag from node to node does not tell.

import { t } from "../lib/i18n.js";
import { formDialog } from "../ui/dialog.js";

// In the other formats an edge only orders nodes, and references carry the values.
const CARRY_VALUES = ["flowpen", "langflow"];
const LIKELY_FIELDS = ["prompt", "text", "input_value", "query", "value", "items", "message"];
const NOTHING = "";

export async function chooseEnds(view, { source, output, target }, connect) {
  const from = view.nodes.find((node) => node.id === source);
  const targets = view.nodes.filter((node) => (target ? node.id === target : node !== from));
  const outputs = output ? [{ const: output }] : outputChoices(view, from);
  const fields = targets.map((node) => fieldChoices(view, from, node));
  const submit = (values) => {
    const index = targets.findIndex((node) => node.id === values.target);
    const field = values[`field${index}`] || undefined;
    return connect({ source, output: values.output || undefined, target: values.target, field });
  };
  if (target && outputs.length < 2 && fields[0].length < 2) {
    return submit({ target, output: outputs[0]?.const, field0: fields[0][0]?.const });
  }

  const named = (node) => ({ const: node.id, title: `${node.title} (${node.id})` });
  const properties = {
    ...(outputs.length && { output: { title: t("Output"), anyOf: outputs } }),
    target: { title: t("To node"), anyOf: targets.map(named) },
  };
  for (const [index, anyOf] of fields.entries()) {
    const when = { target: targets[index].id };
    if (anyOf.length)
      properties[`field${index}`] = { title: t("Into field"), anyOf, "x-show-if": when };
  }
  return formDialog({
    title: t("Connect {name}", { name: from.title }),
    schema: { properties, required: Object.keys(properties) },
    label: t("Connect"),
    submit,
  });
}

function outputChoices(view, node) {
  const usable = node.outputs.filter((each) => CARRY_VALUES.includes(view.format) || each.branch);
  const choices = usable.map(({ name, title }) => ({ const: name, title }));
  const branchesOnlyOnError = usable.length === 1 && usable[0].branch;
  const isOptional = view.format === "flowpen" || branchesOnlyOnError;
  return isOptional ? [...choices, { const: NOTHING, title: t("None: it has run") }] : choices;
}

/** The likeliest comes first. */
function fieldChoices(view, source, node) {
  if (!CARRY_VALUES.includes(view.format)) return [];
  const isTool =
    source.outputs[0]?.name === "tools" || source.outputs[0]?.name === "component_as_tool";
  const likely = isTool ? ["tools"] : source.type === "history" ? ["history"] : LIKELY_FIELDS;
  const isTaken = ({ name }) =>
    view.edges.some((edge) => edge.target === node.id && edge.field === name);
  const rank = (field) => {
    if (source.parent === node.id) return field.name === "outputs" ? 0 : 1;
    const place = likely.includes(field.name)
      ? likely.indexOf(field.name)
      : field.required
        ? 10
        : 20;
    return place + (isTaken(field) && !isTool ? 15 : 0) + (field.advanced ? 30 : 0);
  };
  const fields = node.fields.filter((field) => field.connectable).sort((a, b) => rank(a) - rank(b));
  const choices = fields.map(({ name, title }) => ({ const: name, title }));
  if (node.any_field)
    choices.unshift({ const: source.id.replaceAll("-", "_"), title: t("A new argument") });
  const waits = { const: NOTHING, title: t("None: only wait for it") };
  return view.format === "flowpen" ? [...choices, waits] : choices;
}
