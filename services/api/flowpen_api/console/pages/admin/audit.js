// Who changed what, newest first.

import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { formatMoment } from "../../lib/format.js";
import { t } from "../../lib/i18n.js";
import { dialog } from "../../ui/dialog.js";
import { badge, codeBlock } from "../../ui/page.js";
import { emptyState } from "../../ui/states.js";
import { table } from "../../ui/table.js";
import { asPage, ownScope, paged, tenantNames } from "../shared/parts.js";

const PAGE = 100;

export default async function auditPage() {
  return asPage(await auditView(ownScope()));
}

export async function auditView(scope) {
  const tenants = scope ? null : await tenantNames();
  const columns = [
    { title: t("When"), cell: ({ at }) => h("time", { datetime: at }, formatMoment(at)) },
    tenants && { title: t("Tenant"), cell: ({ tenant_id }) => tenants.get(tenant_id) ?? "—" },
    { title: t("Who"), cell: ({ actor }) => h("span.clip.brief", actor) },
    { title: t("What"), cell: ({ action }) => badge(action, toneOf(action)) },
    { title: t("Details"), kind: "rest", cell: detailsOf },
  ];
  const hint = t("Changes to flows, secrets, people and policy will show here.");
  const empty = emptyState({ icon: "list", title: t("Nothing has happened yet"), hint });
  const load = (last) => api.get(`${scope}/audit`, { query: { before: last?.id, limit: PAGE } });
  return {
    title: t("Audit log"),
    hint: t("Who changed what, and who signed in. It holds no secret, and is kept for a year."),
    content: await paged(PAGE, load, (entries) => table(columns, entries, { empty })),
  };
}

function toneOf(action) {
  if (/deleted|removed|revoked|suspended|withdrawn/.test(action)) return "danger";
  return /^(policy|quotas|code)\./.test(action) ? "warning" : "neutral";
}

function detailsOf(entry) {
  const { id, digest, ...rest } = entry.details;
  const brief = { ...rest, id: rest.name ? undefined : id, digest: digest?.slice(0, 12) };
  const pairs = Object.entries(brief).filter(([, value]) => value !== undefined);
  const written = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const summary = pairs.map(([name, value]) => `${name}: ${written(value)}`).join(", ");
  const onclick = () => dialog({ title: entry.action, wide: true }, codeBlock(entry));
  return summary && h("button.clip.muted", { type: "button", onclick }, summary);
}
