// All tenants, and making a new one.

import { api, path } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { formatBytes, formatNumber } from "../../lib/format.js";
import { t } from "../../lib/i18n.js";
import { badge, page, timeAgo } from "../../ui/page.js";
import { emptyState } from "../../ui/states.js";
import { table } from "../../ui/table.js";
import { showKey } from "../admin/keys.js";
import { showInvitation } from "../admin/people.js";
import { adder, edit } from "../shared/actions.js";
import { titled } from "../shared/parts.js";
import { choice, text, when } from "../shared/schema.js";

const MOST_LISTED = 200;

export default async function tenantsPage() {
  const [tenants, usage] = await Promise.all([api.get("/tenants"), api.get("/usage")]);
  const used = Map.groupBy(usage, (row) => row.tenant_id);
  const runsOf = ({ id }) => (used.get(id) ?? []).reduce((sum, row) => sum + row.runs, 0);
  const columns = [
    { title: t("Name"), cell: ({ name }) => titled(name) },
    { title: t("Status"), cell: statusOf },
    { title: t("Runs this month"), kind: "number", cell: (each) => formatNumber(runsOf(each)) },
    { title: t("Stored"), kind: "number", cell: (each) => formatBytes(each.stored_bytes) },
    { title: t("Added"), cell: (each) => timeAgo(each.created_at) },
  ];
  const hint = t("Search for another name, or make a new tenant.");
  const empty = emptyState({ icon: "building", title: t("No such tenant"), hint });
  const list = h(".stack");
  function show(words) {
    const found = tenants.filter(({ name }) => name.toLowerCase().includes(words.toLowerCase()));
    const left = found.length - MOST_LISTED;
    fill(
      list,
      table(columns, found.slice(0, MOST_LISTED), {
        empty,
        href: ({ id }) => path`#/tenants/${id}`,
      }),
      left > 0 && h("small", t("And {count} more.", { count: left })),
    );
  }
  show("");
  const search = h("input", {
    type: "search",
    placeholder: t("Search"),
    "aria-label": t("Search"),
    oninput: () => show(search.value.trim()),
  });
  return page(
    {
      title: t("Tenants"),
      hint: t("Each has its own flows, people, secrets and sandbox."),
      actions: [search, adder(t("New tenant"), create)],
    },
    list,
  );
}

export function statusOf({ suspended }) {
  return suspended ? badge(t("Suspended"), "danger") : badge(t("Active"), "success");
}

async function create() {
  let tenant = null;
  async function submit({ name, email }) {
    // If only the invitation was refused, the tenant is there already.
    if (tenant?.name !== name.trim()) tenant = await api.post("/tenants", { name });
    const route = path`/tenants/${tenant.id}`;
    return email
      ? api.post(`${route}/users`, { email, role: "admin" })
      : api.post(`${route}/keys`, { name: "admin", role: "admin" });
  }
  const ways = { invitation: t("An invitation"), key: t("An API key") };
  const access = await edit({
    title: t("New tenant"),
    properties: {
      name: text(t("Name")),
      way: choice(t("Its first admin gets"), ways),
      ...when({ way: "invitation" }, { email: text(t("Email"), { format: "email" }) }),
    },
    required: ["name", "way", "email"],
    label: t("Create"),
    submit,
  });
  if (access) (access.invitation ? showInvitation : showKey)(access);
}
