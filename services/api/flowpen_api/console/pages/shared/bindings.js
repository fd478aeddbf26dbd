// The names in flow files that a tenant's own models, tools or knowledge stand for.

import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { t } from "../../lib/i18n.js";
import { can } from "../../lib/session.js";
import { section } from "../../ui/page.js";
import { table } from "../../ui/table.js";
import { actionsColumn, deletion } from "./actions.js";

export async function bindingsOf(kind) {
  const bindings = (await api.get("/bindings")).filter((each) => each.kind === kind);
  if (!bindings.length) return null;
  const removal = ({ name }) =>
    deletion(name, t("Flows that use this name may stop running until it is bound again."), () =>
      api.delete("/bindings", { query: { kind, name } }),
    );
  const columns = [
    { title: t("Name in flows"), cell: ({ name }) => h("code", name) },
    { title: t("Served by"), cell: ({ to, model }) => [to, model].filter(Boolean).join(" · ") },
    can("admin") && actionsColumn((binding) => [removal(binding)]),
  ];
  const hint = t("To add one, open a flow and bind what it needs.");
  return section({ title: t("Bindings"), hint }, table(columns, bindings));
}
