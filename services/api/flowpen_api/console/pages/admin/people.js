// A tenant's people: inviting them, and what each may do.

import { api, path } from "../../lib/api.js";
import { t } from "../../lib/i18n.js";
import { loadSession, me } from "../../lib/session.js";
import { roleName } from "../../shell/account.js";
import { badge, timeAgo } from "../../ui/page.js";
import { emptyState } from "../../ui/states.js";
import { table } from "../../ui/table.js";
import { actionsColumn, adder, confirmed, edit, showOnce } from "../shared/actions.js";
import { asPage, ownScope, titled } from "../shared/parts.js";
import { text } from "../shared/schema.js";
import { roleField } from "./roles.js";

export default async function peoplePage() {
  return asPage(await peopleView(ownScope()));
}

export async function peopleView(scope) {
  const isMe = ({ email }) => me.is_person && email === me.name;
  const columns = [
    { title: t("Email"), cell: (each) => titled(each.email, null, isMe(each) && badge(t("You"))) },
    { title: t("Role"), cell: ({ role }) => roleName(role) },
    { title: t("Status"), cell: statusOf },
    { title: t("Added"), cell: (each) => timeAgo(each.created_at) },
    actionsColumn((person) => actionsOf(scope + path`/users/${person.id}`, person)),
  ];
  const empty = emptyState({
    icon: "people",
    title: t("Nobody has been invited yet"),
    hint: t("Invite someone by their email, and pass the link on to them."),
  });
  return {
    title: t("People"),
    hint: t("People with single sign-on need no invitation, and are listed once they sign in."),
    actions: adder(t("Invite someone"), () => invite(scope)),
    content: table(columns, await api.get(`${scope}/users`), { empty }),
  };
}

function statusOf({ single_sign_on, has_password }) {
  if (single_sign_on) return badge(t("Single sign-on"), "success");
  return has_password ? badge(t("Active"), "success") : badge(t("Invited"), "info");
}

async function invite(scope) {
  const invited = await edit({
    title: t("Invite someone"),
    properties: { email: text(t("Email"), { format: "email" }), role: roleField() },
    required: ["email", "role"],
    values: { role: me.tenant ? "member" : "admin" },
    label: t("Invite"),
    submit: (person) => api.post(`${scope}/users`, person),
  });
  if (invited) showInvitation(invited);
}

export function showInvitation({ email, invitation }) {
  showOnce(
    t("Pass this link on to {email}", { email }),
    t("It is shown only now, and works once within 7 days. Flowpen sends no mail."),
    `${location.origin}/#/invitation/${invitation}`,
  );
}

function actionsOf(route, { email, role, has_password, single_sign_on }) {
  const changeRole = () =>
    edit({
      title: t("Change the role"),
      hint: t("Keys that {email} made can do no more than this role.", { email }),
      properties: { role: roleField() },
      required: ["role"],
      values: { role },
      submit: (change) => api.patch(route, change).then(loadSession),
    });
  const question = {
    title: t("Remove {email}?", { email }),
    hint: t("Their sessions end, and so do the keys and invitations that they made."),
    label: t("Remove"),
  };
  const remove = () => confirmed(question, () => api.delete(route).then(loadSession));
  const removal = { label: t("Remove"), icon: "trash", danger: true, action: remove };
  if (single_sign_on) return [removal];
  return [
    { label: t("Change the role"), icon: "edit", action: changeRole },
    {
      label: has_password ? t("Reset the password") : t("Invite again"),
      icon: "link",
      action: () => api.post(`${route}/invitation`).then(showInvitation),
    },
    removal,
  ];
}
