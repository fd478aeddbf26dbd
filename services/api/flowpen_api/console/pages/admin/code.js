// The tenant's custom code: what waits for approval, and what has it.

import { api, path } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { t } from "../../lib/i18n.js";
import { page, timeAgo } from "../../ui/page.js";
import { emptyState, notice } from "../../ui/states.js";
import { table } from "../../ui/table.js";
import { ownScope, tabbed, titled } from "../shared/parts.js";

export default async function codePage() {
  const scope = ownScope();
  const [code, policy] = await Promise.all([api.get(`${scope}/code`), api.get(`${scope}/policy`)]);
  const tab = (label, isApproved) => {
    const rows = code.filter((each) => Boolean(each.approved_by) === isApproved).reverse();
    return [`${label} (${rows.length})`, async () => codeTable(rows, isApproved)];
  };
  return page(
    {
      title: t("Code review"),
      hint: t("An approval is for exactly this code. Any edit needs a new one."),
    },
    policyNotice(policy),
    tabbed({ waiting: tab(t("Waiting"), false), approved: tab(t("Approved"), true) }),
  );
}

function policyNotice({ allow_custom_components, custom_component_admin_only }) {
  if (allow_custom_components && custom_component_admin_only) return null;
  const words = allow_custom_components
    ? t("Custom code now runs without approval.")
    : t("Custom code is off, so not even approved code runs.");
  return notice("info", words, " ", h("a", { href: "#/policy" }, t("Change the policy")));
}

function codeTable(rows, isApproved) {
  const columns = [
    { title: t("Flow and node"), cell: (each) => titled(each.flow_name, each.node) },
    { title: t("Author"), cell: (each) => each.author },
    isApproved && { title: t("Approved by"), cell: (each) => each.approved_by },
    { title: t("Hash"), cell: (each) => h("code.muted", each.digest.slice(0, 12)) },
    { title: t("Flows"), kind: "number", cell: (each) => each.flow_ids.length },
    { title: t("Added"), cell: (each) => timeAgo(each.created_at) },
  ];
  const empty = emptyState({
    icon: isApproved ? "code" : "check",
    title: isApproved ? t("No approved code") : t("Nothing waits for review"),
    hint: t("Code that a member saves in a flow waits here for an admin."),
  });
  return table(columns, rows, { empty, href: ({ digest }) => path`#/code/${digest}` });
}
