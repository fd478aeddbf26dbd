// The operator's providers that one tenant may use, and its budgets.

import { api, path } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { t } from "../../lib/i18n.js";
import { emptyState } from "../../ui/states.js";
import { table } from "../../ui/table.js";
import { columns, fallbackField, periods } from "../models/columns.js";
import { actionsColumn, adder, confirmed, edit, editing } from "../shared/actions.js";
import { byId, choice, whole } from "../shared/schema.js";

export async function loansView(scope) {
  const [loans, providers] = await Promise.all([
    api.get(`${scope}/loans`),
    api.get("/lent-providers"),
  ]);
  const unlent = providers.filter(({ id }) => !loans.some((loan) => loan.id === id));
  const { name, model, budget } = columns();
  const empty = emptyState({
    icon: "spark",
    title: t("Nothing is lent to this tenant"),
    hint: t("Lend it one of your providers, and it can use models without a key of its own."),
    action: !providers.length && h("a.button", { href: "#/lending" }, t("Add a provider")),
  });
  const actions = actionsColumn((loan) => actionsOf(scope, loan));
  return {
    title: t("Lent models"),
    hint: t("A call that would pass the budget is refused."),
    actions: unlent.length > 0 && adder(t("Lend a provider"), () => editLoan(scope, null, unlent)),
    content: table([name, model, budget, actions], loans, { empty }),
  };
}

function actionsOf(scope, loan) {
  const question = {
    title: t("End the loan of {name}?", loan),
    hint: t("Flows and knowledge bases that need it will stop working."),
    label: t("End the loan"),
  };
  const end = () => confirmed(question, () => api.delete(scope + path`/loans/${loan.id}`));
  return [
    editing(() => editLoan(scope, loan)),
    { label: t("End the loan"), icon: "trash", danger: true, action: end },
  ];
}

function editLoan(scope, old, providers) {
  return edit({
    title: old ? t("Edit {name}", old) : t("Lend a provider"),
    properties: {
      ...(!old && { id: choice(t("Provider"), byId(providers)) }),
      token_budget: whole(t("Token budget"), { minimum: 0 }),
      period: choice(t("Period"), periods()),
      fallback: fallbackField(),
    },
    required: ["id", "token_budget", "period"],
    values: old ?? {},
    submit: ({ id = old.id, ...terms }) => api.put(scope + path`/loans/${id}`, terms),
  });
}
