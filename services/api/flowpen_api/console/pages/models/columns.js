// How providers and loans are shown, to tenants and to the operator alike.

import { h } from "../../lib/dom.js";
import { formatNumber } from "../../lib/format.js";
import { t } from "../../lib/i18n.js";
import { badge } from "../../ui/page.js";
import { meter, titled } from "../shared/parts.js";
import { toggle } from "../shared/schema.js";
import { makerOf } from "./form.js";

export const periods = () => ({ month: t("Each month"), day: t("Each day"), total: t("In all") });

export function fallbackField() {
  const description = t("It serves, with its default model, each model that has no provider.");
  return toggle(t("Fallback"), { description });
}

export function columns() {
  return {
    name: {
      title: t("Provider"),
      cell: (each) =>
        titled(each.name, each.base_url, each.fallback && badge(t("Fallback"), "info")),
    },
    kind: { title: t("Kind"), cell: ({ kind }) => makerOf(kind) },
    model: {
      title: t("Default model"),
      cell: ({ default_model }) => (default_model ? h("code", default_model) : "—"),
    },
    models: {
      title: t("Allowed models"),
      cell: ({ models }) => (models.length ? h("code", models.join(", ")) : t("Any")),
    },
    budget: { title: t("Token budget"), cell: budget },
  };
}

function budget({ used_tokens, token_budget, period }) {
  const share = `${formatNumber(used_tokens)} / ${formatNumber(token_budget)}`;
  return meter(used_tokens, token_budget, `${share} · ${periods()[period]}`);
}
