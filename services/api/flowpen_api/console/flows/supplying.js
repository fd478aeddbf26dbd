// For each kind of need: what it is called, and the dialog in which an admin supplies it.

import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { navigate } from "../lib/router.js";
import { dialog, formDialog } from "../ui/dialog.js";
import { bindModel } from "./bind-model.js";

export function kindOf(need) {
  const bound = { verb: t("Bind"), isBound: true };
  const kinds = {
    model: {
      ...bound,
      title: t("Model"),
      icon: "spark",
      nameOf: ({ name }) => (name === "default" ? t("Any model") : name),
      supply: bindModel,
    },
    variable: { title: t("Variable"), icon: "key", verb: t("Set"), supply: addVariable },
    knowledge: {
      ...bound,
      title: t("Knowledge base"),
      icon: "book",
      supply: () => bindOneOf(need, "/knowledge", "#/knowledge"),
    },
    tool: {
      ...bound,
      title: t("Tool provider"),
      icon: "tool",
      supply: () => bindOneOf(need, "/tools/providers", "#/tools"),
    },
    flow: {
      ...bound,
      title: t("Flow"),
      icon: "flow",
      supply: () => bindOneOf(need, "/flows/?header_flows=true", "#/flows"),
    },
    package: {
      title: t("Package"),
      icon: "package",
      verb: t("Install"),
      supply: () => navigate("/packages"),
    },
  };
  return kinds[need.kind] ?? { title: t("Program"), icon: "server" };
}

function addVariable({ name }) {
  const properties = {
    value: { type: "string", format: "password", title: t("Value") },
    secret: {
      type: "boolean",
      default: true,
      title: t("Secret"),
      description: t("A secret is never shown again, and is masked in what runs report."),
    },
  };
  return formDialog({
    title: t("Set {name}", { name }),
    hint: t("Every flow of this tenant can use it."),
    schema: { properties, required: ["value"] },
    submit: ({ value, secret }) =>
      api.post("/variables/", { name, value, type: secret ? "Credential" : "Generic" }),
  });
}

async function bindOneOf({ kind, name, binding }, route, href) {
  const title = t("Bind {name}", { name });
  const stored = await api.get(route);
  const manage = h("a.button", { href }, t("Add one"));
  if (!stored.length) {
    return dialog({ title, hint: t("Your tenant has nothing of this kind yet.") }, manage).closed;
  }
  const anyOf = stored.map((each) => ({
    const: kind === "flow" ? each.id : each.name,
    title: each.name,
  }));
  return formDialog({
    title,
    hint: [
      t("This holds for every flow of this tenant that names it."),
      h("br"),
      h("a", { href }, t("Add one")),
    ],
    schema: { required: ["to"], properties: { to: { title: t("Use in its place"), anyOf } } },
    values: binding,
    label: t("Bind"),
    submit: ({ to }) => api.put("/bindings", { kind, name, to }),
  });
}
