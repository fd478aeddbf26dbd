// The menu at the foot of the sidebar: theme, language, password and signing out.

import { unsaved } from "../flows/unsaved.js";
import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { chooseLanguage, LANGUAGES, language, t } from "../lib/i18n.js";
import { me, signOut } from "../lib/session.js";
import { chooseTheme, currentTheme } from "../lib/theme.js";
import { confirmDialog, formDialog } from "../ui/dialog.js";
import { menu } from "../ui/menu.js";
import { toast } from "../ui/toast.js";
import { newPasswordField } from "./door.js";

export function roleName(role) {
  const names = {
    runner: t("Runner"),
    member: t("Member"),
    admin: t("Admin"),
    operator: t("Operator"),
  };
  return names[role];
}

export function accountMenu() {
  const standing = [roleName(me.role), me.tenant?.name].filter(Boolean).join(" · ");
  const trigger = h(
    "button.account",
    { "aria-label": t("Account") },
    h("span.avatar", [...me.name][0].toUpperCase()),
    h("span.account-words", h("strong.clip", me.name), h("small.clip", standing)),
  );
  return menu(items, trigger);
}

function items() {
  const themes = { system: t("System theme"), light: t("Light"), dark: t("Dark") };
  return [
    ...Object.entries(themes).map(([theme, label]) => ({
      label,
      checked: theme === currentTheme(),
      action: () => chooseTheme(theme),
    })),
    "-",
    ...Object.entries(LANGUAGES).map(([code, label]) => ({
      label,
      checked: code === language,
      action: () => chooseLanguage(code),
    })),
    "-",
    me.is_person && { label: t("Change password"), icon: "key", action: changePassword },
    { label: t("Sign out"), icon: "exit", action: leave },
  ];
}

async function changePassword() {
  const properties = {
    old_password: { type: "string", format: "password", title: t("Current password") },
    new_password: newPasswordField(),
  };
  const changed = await formDialog({
    title: t("Change password"),
    schema: { properties, required: Object.keys(properties) },
    submit: (passwords) => api.post("/password", passwords),
  });
  if (changed) toast(t("Your password is changed, and your other sessions have ended."));
}

async function leave() {
  const question = { title: t("Discard your unsaved changes?"), label: t("Sign out") };
  if (unsaved.exist() && !(await confirmDialog(question))) return;
  await signOut();
  unsaved.forgetAll();
  // A new start forgets the playground's conversations too.
  location.replace("/");
}
