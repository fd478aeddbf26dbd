// Searches a base as a flow would, and shows why each passage was found.

import { api } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { t } from "../../lib/i18n.js";
import { form } from "../../ui/form.js";
import { badge } from "../../ui/page.js";
import { emptyState } from "../../ui/states.js";
import { folded, text, whole } from "../shared/schema.js";

export function trialOf(route, base) {
  const share = (title) => folded({ type: "number", title, minimum: 0, maximum: 1 });
  const properties = {
    query: text(t("Query"), { "x-placeholder": t("Ask what your users would ask") }),
    top_n: folded(whole(t("Most passages"), { minimum: 1 })),
    threshold: share(t("Lowest score")),
    ...(base.embedding.kind !== "none" && { keyword_weight: share(t("Weight of keywords")) }),
    rerank_model: folded(text(t("Rerank model"))),
    rerank_provider: folded(text(t("Rerank provider"))),
  };
  const results = h(".stack", { "aria-live": "polite" });
  async function submit(trial) {
    const { chunks } = await api.post(`${route}/search`, trial);
    const hint = t("Try other words, or a lower score under More options.");
    const nothing = emptyState({ icon: "search", title: t("Nothing was found"), hint });
    fill(results, chunks.length ? chunks.map(hitCard) : h(".card", nothing));
  }
  const schema = { properties, required: ["query"] };
  return h(".stack", h(".card", form({ schema, submit, label: t("Search") })), results);
}

function hitCard(hit) {
  const parts = [
    [t("Keywords"), hit.keyword_score],
    [t("Meaning"), hit.vector_score],
    [t("Rerank"), hit.rerank_score],
  ].filter(([, score]) => score != null);
  return h(
    "article.card.passage",
    h(
      ".row.wrap",
      badge(hit.score.toFixed(2), "info"),
      h("strong.name", hit.document),
      h("small.grow", hit.place),
      h("small", parts.map(([label, score]) => `${label} ${score.toFixed(2)}`).join(" · ")),
    ),
    h("p", hit.text),
  );
}
