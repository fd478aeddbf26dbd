// One tenant, as the operator manages it.

import { addressOf, api, path } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { formatBytes } from "../../lib/format.js";
import { t } from "../../lib/i18n.js";
import { navigate } from "../../lib/router.js";
import { button } from "../../ui/button.js";
import { formDialog } from "../../ui/dialog.js";
import { download } from "../../ui/files.js";
import { menu } from "../../ui/menu.js";
import { facts, page, timeAgo } from "../../ui/page.js";
import { auditView } from "../admin/audit.js";
import { keysView } from "../admin/keys.js";
import { peopleView } from "../admin/people.js";
import { policyView } from "../admin/policy.js";
import { usageView } from "../admin/usage.js";
import { confirmed, saved } from "../shared/actions.js";
import { asSection, tabbed } from "../shared/parts.js";
import { text } from "../shared/schema.js";
import { limitsView } from "./limits.js";
import { loansView } from "./loans.js";
import { statusOf } from "./tenants.js";

export default async function tenantPage({ params }) {
  const scope = path`/tenants/${params.id}`;
  const tenant = await api.get(scope);
  const tab = (label, view) => [label, () => view(scope).then(asSection)];
  const room = formatBytes(tenant.limits.max_stored_mb * 2 ** 20);
  return page(
    {
      title: tenant.name,
      back: { href: "#/tenants", label: t("Tenants") },
      actions: [
        button(t("Export"), () => download(addressOf(`${scope}/export`)), { icon: "download" }),
        suspension(scope, tenant),
        menu([
          { label: t("Delete"), icon: "trash", danger: true, action: () => remove(scope, tenant) },
        ]),
      ],
    },
    facts([
      [t("Status"), statusOf(tenant)],
      [t("Stored"), `${formatBytes(tenant.stored_bytes)} / ${room}`],
      [t("Added"), timeAgo(tenant.created_at)],
      ["ID", h("code", tenant.id)],
    ]),
    tabbed({
      limits: tab(t("Limits"), limitsView),
      people: tab(t("People"), peopleView),
      keys: tab(t("API keys"), keysView),
      loans: tab(t("Lent models"), loansView),
      policy: tab(t("Policy"), policyView),
      usage: tab(t("Usage"), usageView),
      audit: tab(t("Audit log"), auditView),
    }),
  );
}

function suspension(scope, { name, suspended }) {
  const change = () => api.patch(scope, { suspended: !suspended });
  if (suspended)
    return button(t("Lift the suspension"), () => change().then(saved), { icon: "play" });
  const question = {
    title: t("Suspend {name}?", { name }),
    hint: t("Its runs are cancelled, and its people and keys are refused. Its data stays."),
    label: t("Suspend"),
  };
  return button(t("Suspend"), () => confirmed(question, change), { icon: "pause" });
}

async function remove(scope, { name }) {
  const isGone = await formDialog({
    title: t("Delete {name}?", { name }),
    hint: t("All its flows, runs, documents and people go for good. Export it first to keep them."),
    schema: { properties: { name: text(t("Type its name to confirm")) }, required: ["name"] },
    control(_schema, _value, { required }) {
      const check = () =>
        element.setCustomValidity(element.value === name ? "" : t("This is not its name."));
      const element = h("input", { required, autocomplete: "off", oninput: check });
      return { element, read: () => element.value };
    },
    label: t("Delete"),
    submit: () => api.delete(scope),
  });
  if (isGone) navigate("/tenants");
}
