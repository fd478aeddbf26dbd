// A tenant's API keys.

import { api, path } from "../../lib/api.js";
import { t } from "../../lib/i18n.js";
import { can } from "../../lib/session.js";
import { roleName } from "../../shell/account.js";
import { badge, timeAgo } from "../../ui/page.js";
import { emptyState } from "../../ui/states.js";
import { table } from "../../ui/table.js";
import { actionsColumn, adder, confirmed, edit, showOnce } from "../shared/actions.js";
import { asPage, ownScope, titled } from "../shared/parts.js";
import { byId, choice, text, when, whole } from "../shared/schema.js";
import { roleField } from "./roles.js";

const DAY_MS = 86_400_000;

export default async function keysPage() {
  return asPage(await keysView(ownScope()));
}

export async function keysView(scope) {
  const [keys, people, flows] = await Promise.all([
    api.get(`${scope}/keys`),
    api.get(`${scope}/users`),
    can("admin") ? api.get("/flows/?header_flows=true") : [],
  ]);
  const emails = new Map(people.map(({ id, email }) => [id, email]));
  const flowNames = new Map(byId(flows));
  const reach = ({ flow_id }) => (flow_id ? (flowNames.get(flow_id) ?? t("One flow")) : t("All"));
  const columns = [
    { title: t("Name"), cell: (key) => titled(key.name, emails.get(key.user_id)) },
    { title: t("Role"), cell: ({ role }) => roleName(role) },
    { title: t("Flows"), cell: reach },
    { title: t("Added"), cell: (key) => timeAgo(key.created_at) },
    {
      title: t("Expires"),
      cell: ({ expires_at }) =>
        new Date(expires_at) < Date.now() ? badge(t("Expired"), "danger") : timeAgo(expires_at),
    },
    actionsColumn((key) => actionsOf(scope + path`/keys/${key.id}`, key)),
  ];
  const empty = emptyState({
    icon: "key",
    title: t("No keys yet"),
    hint: t("Make one for each program, so that you can revoke it alone."),
  });
  return {
    title: t("API keys"),
    hint: t("For programs that call Flowpen. A key is shown once, when it is made."),
    actions: adder(t("New key"), () => create(scope, flows)),
    content: table(columns, keys, { empty }),
  };
}

const lifetimeField = () => whole(t("Days until it expires"), { minimum: 1, maximum: 36_000 });

const inDays = (days) => new Date(Date.now() + days * DAY_MS);

async function create(scope, flows) {
  const flow_id = choice(t("Only this flow"), byId(flows), {
    description: t("Dify's clients need a key that names one flow."),
  });
  const made = await edit({
    title: t("New key"),
    properties: {
      name: text(t("Name")),
      role: roleField(),
      ...(flows.length && when({ role: "runner" }, { flow_id })),
      days: lifetimeField(),
    },
    required: ["name", "role", "days"],
    values: { days: 365 },
    label: t("Create"),
    submit: ({ days, ...key }) => api.post(`${scope}/keys`, { ...key, expires_at: inDays(days) }),
  });
  if (made) showKey(made);
}

export function showKey({ api_key }) {
  const hint = t("It is shown only now. Send it as x-api-key, or as a bearer token.");
  showOnce(t("Copy the key"), hint, api_key);
}

function actionsOf(route, { name }) {
  async function replace() {
    const made = await edit({
      title: t("Replace {name}?", { name }),
      hint: t("The old secret ends at once. A runner keeps its runs and conversations."),
      properties: { days: lifetimeField() },
      required: ["days"],
      values: { days: 365 },
      label: t("Replace"),
      submit: ({ days }) => api.post(`${route}/replace`, { expires_at: inDays(days) }),
    });
    if (made) showKey(made);
  }
  const question = {
    title: t("Revoke {name}?", { name }),
    hint: t("Whatever uses it is refused from now on."),
    label: t("Revoke"),
  };
  const revoke = () => confirmed(question, () => api.delete(route));
  return [
    { label: t("Replace"), icon: "refresh", action: replace },
    { label: t("Revoke"), icon: "trash", danger: true, action: revoke },
  ];
}
