// One knowledge base: its documents, and a trial query.

import { api, path } from "../../lib/api.js";
import { t } from "../../lib/i18n.js";
import { button } from "../../ui/button.js";
import { menu } from "../../ui/menu.js";
import { page } from "../../ui/page.js";
import { deletion } from "../shared/actions.js";
import { tabbed } from "../shared/parts.js";
import { documentsOf } from "./documents.js";
import { editBase } from "./form.js";
import { trialOf } from "./trial.js";

export default async function basePage({ params, signal }) {
  const route = path`/knowledge/${params.id}`;
  const base = await api.get(route);
  const hint = t("Its documents go with it, and flows that search it will not run.");
  return page(
    {
      title: base.name,
      hint: base.description || null,
      back: { href: "#/knowledge", label: t("Knowledge") },
      actions: [
        button(t("Edit"), async () => editBase(await api.get(route)), { icon: "edit" }),
        menu([deletion(base.name, hint, () => api.delete(route), "/knowledge")]),
      ],
    },
    tabbed({
      documents: [t("Documents"), () => documentsOf(route, signal)],
      trial: [t("Trial query"), async () => trialOf(route, base)],
    }),
  );
}
