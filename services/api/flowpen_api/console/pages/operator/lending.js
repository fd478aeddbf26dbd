// The operator's own model providers, which tenants can borrow.

import { api, path } from "../../lib/api.js";
import { formatNumber } from "../../lib/format.js";
import { t } from "../../lib/i18n.js";
import { page } from "../../ui/page.js";
import { emptyState } from "../../ui/states.js";
import { table } from "../../ui/table.js";
import { columns } from "../models/columns.js";
import { editProvider } from "../models/form.js";
import { actionsColumn, adder, deletion, editing } from "../shared/actions.js";
import { texts, whole } from "../shared/schema.js";

export default async function lendingPage() {
  const { name, kind, model, models } = columns();
  const longest = {
    title: t("Longest answer (tokens)"),
    kind: "number",
    cell: (each) => formatNumber(each.max_output_tokens),
  };
  const empty = emptyState({
    icon: "spark",
    title: t("No providers to lend yet"),
    hint: t("Add one here, and then lend it on a tenant's page."),
  });
  const providers = await api.get("/lent-providers");
  return page(
    {
      title: t("Lent models"),
      hint: t("Lend these on a tenant's page, with a budget. It sees neither key nor address."),
      actions: adder(t("Add a provider"), () => editLent()),
    },
    table([name, kind, model, models, longest, actionsColumn(actionsOf)], providers, { empty }),
  );
}

function editLent(old) {
  const fields = {
    models: texts(t("Allowed models"), { description: t("With none listed, any is allowed.") }),
    max_output_tokens: whole(t("Longest answer (tokens)"), { minimum: 1, default: 4096 }),
  };
  return editProvider("/lent-providers", fields, old);
}

function actionsOf(provider) {
  return [
    editing(() => editLent(provider)),
    deletion(provider.name, t("Its loans to all tenants end."), () =>
      api.delete(path`/lent-providers/${provider.id}`),
    ),
  ];
}
