// The form for a model provider: a tenant's own, or one that the operator lends.

import { api, path } from "../../lib/api.js";
import { t } from "../../lib/i18n.js";
import { edit } from "../shared/actions.js";
import { choice, secret, text, when } from "../shared/schema.js";

const MAKERS = {
  openai: "OpenAI",
  azure: "Azure OpenAI",
  deepseek: "DeepSeek",
  groq: "Groq",
  mistral: "Mistral",
  ollama: "Ollama",
  openrouter: "OpenRouter",
  anthropic: "Anthropic",
  gemini: "Gemini",
};

export const makerOf = (kind) => MAKERS[kind] ?? kind;

/** `route` is where such providers are kept, and `more` the fields that only they have. */
export async function editProvider(route, more, old, preset = {}) {
  const kinds = await api.get("/provider-kinds");
  const properties = {
    ...(old ? { base_url: text(t("Base URL"), { format: "uri" }) } : presetFields(kinds)),
    name: text(t("Name"), { description: t("Flows can choose the provider by this name.") }),
    api_key: secret(t("API key"), {
      description: old
        ? t("Leave it empty to keep the stored one. A new address needs the key again.")
        : t("It is stored encrypted, and never enters a sandbox."),
    }),
    default_model: text(t("Default model"), { description: t("For nodes that name no model.") }),
    ...more,
  };
  function submit(values) {
    if (old) return api.patch(route + path`/${old.id}`, { default_model: "", ...values });
    const { [addressField(values.kind)]: base_url, ...fields } = values;
    return api.post(route, { ...fields, base_url });
  }
  const withNoPreset = kinds
    .filter((each) => !each.base_url)
    .map((each) => addressField(each.kind));
  return edit({
    title: old ? t("Edit {name}", old) : t("Add a provider"),
    properties,
    required: ["kind", "name", "base_url", ...withNoPreset],
    values: old ?? preset,
    submit,
  });
}

const addressField = (kind) => `${kind}_url`;

/** Each kind has a field of its own for the address, which shows that kind's usual one. */
function presetFields(kinds) {
  const addresses = kinds.map(({ kind, base_url }) => {
    const description =
      kind === "openai"
        ? t("Change it for any server with OpenAI's API, such as vLLM.")
        : undefined;
    const field = text(t("Base URL"), { format: "uri", "x-placeholder": base_url, description });
    return when({ kind }, { [addressField(kind)]: field });
  });
  const labels = kinds.map(({ kind }) => [kind, makerOf(kind)]);
  return Object.assign({ kind: choice(t("Kind"), labels) }, ...addresses);
}
