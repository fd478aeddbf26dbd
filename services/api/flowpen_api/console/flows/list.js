// The tenant's flows.

import { api } from "../lib/api.js";
import { t } from "../lib/i18n.js";
import { page } from "../ui/page.js";
import { table } from "../ui/table.js";

export default async function flowList() {
  const columns = [{ title: t("Name"), cell: (flow) => flow.name }];
  return page({ title: t("Flows") }, table(columns, await api.get("/flows/")));
}
