// Puts one of the tenant's providers, or a new one, in the place of a model that a flow names.

import { api } from "../lib/api.js";
import { t } from "../lib/i18n.js";
import { makerOf } from "../pages/models/form.js";
import { formDialog } from "../ui/dialog.js";

const NEW = "";

export async function bindModel(need) {
  const [providers, kinds] = await Promise.all([api.get("/providers"), api.get("/provider-kinds")]);
  let added = null;

  async function submit({ to, model, ...provider }) {
    const stored = providers.find((each) => each.name === to);
    // Left empty, a binding would use the provider's default, which a new provider does not have.
    const chosen = model ?? (stored?.default_model ? "" : (need.model?.name ?? ""));
    if (to === NEW)
      added ??= await api.post("/providers", {
        ...provider,
        default_model: need.for_chat === false ? "" : chosen,
      });
    await api.put("/bindings", {
      kind: "model",
      name: need.name,
      to: to || added.name,
      model: chosen,
    });
  }

  return formDialog({
    title: t("Bind a model"),
    hint: t("This holds for every flow of this tenant that names it."),
    schema: schemaFor(need, providers, kinds),
    values: need.binding,
    label: t("Bind"),
    submit,
  });
}

function schemaFor(need, providers, kinds) {
  const ofNew = (title, more) => ({ type: "string", title, "x-show-if": { to: NEW }, ...more });
  const anyOf = [
    ...providers.map(({ name }) => ({ const: name })),
    { const: NEW, title: t("A new provider…") },
  ];
  return {
    required: ["to", "name", "kind"],
    properties: {
      to: { title: t("Provider"), anyOf },
      name: ofNew(t("Name")),
      kind: ofNew(t("Kind"), {
        anyOf: kinds.map(({ kind }) => ({ const: kind, title: makerOf(kind) })),
      }),
      base_url: ofNew(t("Base URL"), {
        format: "uri",
        description: t("Leave it empty for the maker's own address."),
      }),
      api_key: ofNew(t("API key"), {
        format: "password",
        description: t("It is stored encrypted, and never enters a sandbox."),
      }),
      model: {
        type: "string",
        title: t("Model"),
        description: t("Leave it empty for the provider's default or, if it has none, the flow's."),
        examples: [
          ...new Set([need.model?.name, ...providers.map((each) => each.default_model)]),
        ].filter(Boolean),
      },
    },
  };
}
