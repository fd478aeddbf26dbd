// The tenant's knowledge bases.

import { api, path } from "../../lib/api.js";
import { formatNumber } from "../../lib/format.js";
import { t } from "../../lib/i18n.js";
import { navigate } from "../../lib/router.js";
import { badge, page } from "../../ui/page.js";
import { emptyState } from "../../ui/states.js";
import { table } from "../../ui/table.js";
import { adder } from "../shared/actions.js";
import { bindingsOf } from "../shared/bindings.js";
import { live, titled } from "../shared/parts.js";
import { underWay } from "./documents.js";
import { countOf, editBase, embeddingOf } from "./form.js";

export default async function knowledgePage({ signal }) {
  const isMoving = (bases) => bases.some(underWay);
  const list = live({ signal, load: () => api.get("/knowledge"), isMoving, draw: basesTable });
  return page(
    {
      title: t("Knowledge"),
      hint: t("Documents that your flows search, by meaning and by keywords."),
      actions: adder(t("New knowledge base"), create),
    },
    await Promise.all([list, bindingsOf("knowledge")]),
  );
}

async function create() {
  const base = await editBase();
  if (base) navigate(path`/knowledge/${base.id}`);
}

function basesTable(bases) {
  const columns = [
    { title: t("Name"), cell: (base) => titled(base.name, base.description) },
    { title: t("Search by"), cell: embeddingOf },
    { title: t("Status"), cell: statusOf },
    { title: t("Documents"), kind: "number", cell: (base) => formatNumber(countOf(base)) },
    { title: t("Chunks"), kind: "number", cell: (base) => formatNumber(base.chunks) },
  ];
  const empty = emptyState({
    icon: "book",
    title: t("No knowledge bases yet"),
    hint: t("Make one, drop in your documents, and search it from a flow with a retrieve node."),
  });
  return table(columns, bases, { empty, href: ({ id }) => path`#/knowledge/${id}` });
}

function statusOf(base) {
  const { failed, ready } = base.documents;
  if (underWay(base)) return badge(t("{count} under way", { count: underWay(base) }), "info");
  if (failed) return badge(t("{count} failed", { count: failed }), "danger");
  return ready ? badge(t("Ready"), "success") : badge(t("Empty"));
}
