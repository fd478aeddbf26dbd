// The form for a knowledge base.

import { api, path } from "../../lib/api.js";
import { t } from "../../lib/i18n.js";
import { edit } from "../shared/actions.js";
import { choice, folded, text, when, whole } from "../shared/schema.js";

export const countOf = (base) => Object.values(base.documents).reduce((sum, n) => sum + n, 0);

export function embeddingOf({ embedding: { kind, provider, model } }) {
  return kind === "none" ? t("Keywords alone") : `${provider ?? t("This server")} · ${model}`;
}

export async function editBase(old) {
  const choosesEmbedding = !old || !countOf(old);
  const properties = {
    name: text(t("Name")),
    description: text(t("Description"), { format: "multiline" }),
    ...(choosesEmbedding && embeddingFields(await api.get("/providers"))),
    chunk_size: folded(
      whole(t("Chunk size"), {
        minimum: 100,
        default: 1000,
        description: t("In characters. A change holds for later uploads."),
      }),
    ),
    chunk_overlap: folded(whole(t("Chunk overlap"), { minimum: 0 })),
  };
  function submit({ kind, provider, model, local_model, ...fields }) {
    const embedding = kind && { kind, provider, model: model ?? local_model };
    const body = { description: "", ...fields, embedding };
    return old ? api.patch(path`/knowledge/${old.id}`, body) : api.post("/knowledge", body);
  }
  const { kind, provider, model } = old?.embedding ?? {};
  return edit({
    title: old ? t("Edit {name}", old) : t("New knowledge base"),
    properties,
    required: ["name", "kind", "provider", "model"],
    values: { ...old, kind, provider, [kind === "local" ? "local_model" : "model"]: model },
    label: old ? t("Save") : t("Create"),
    submit,
  });
}

function embeddingFields(providers) {
  const kinds = {
    ...(providers.length && { provider: t("Meaning, with a provider's model") }),
    none: t("Keywords alone"),
    local: t("Meaning, with a model on this server"),
  };
  const names = providers.map(({ name }) => [name, name]);
  return {
    kind: choice(t("Search by"), kinds, {
      description: t("This cannot change once the base has documents."),
    }),
    ...when(
      { kind: "provider" },
      {
        provider: choice(t("Provider"), names),
        model: text(t("Embedding model"), { "x-placeholder": "text-embedding-3-small" }),
      },
    ),
    ...when(
      { kind: "local" },
      { local_model: text(t("Embedding model"), { "x-placeholder": t("The server's default") }) },
    ),
  };
}
