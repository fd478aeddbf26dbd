// What the pages do after a button is pressed.

import { h } from "../../lib/dom.js";
import { t } from "../../lib/i18n.js";
import { navigate, refresh } from "../../lib/router.js";
import { button } from "../../ui/button.js";
import { confirmDialog, dialog, formDialog } from "../../ui/dialog.js";
import { menu } from "../../ui/menu.js";
import { codeBlock } from "../../ui/page.js";
import { toast } from "../../ui/toast.js";

/** A form in a dialog. Once it is saved, the page is built again. */
export async function edit({ properties, required, ...rest }) {
  const saved = await formDialog({ schema: { properties, required }, ...rest });
  if (saved) refresh();
  return saved;
}

/** Does the work if the person agrees, and then goes to `leadsTo` or builds the page again. */
export async function confirmed({ leadsTo, ...question }, work) {
  if (!(await confirmDialog(question))) return;
  const result = await work();
  if (leadsTo) navigate(leadsTo);
  else refresh();
  return result;
}

/** The menu's entry that deletes something. `hint` says what follows from that. */
export function deletion(name, hint, work, leadsTo) {
  const question = { title: t("Delete {name}?", { name }), hint, leadsTo };
  return {
    label: t("Delete"),
    icon: "trash",
    danger: true,
    action: () => confirmed(question, work),
  };
}

export const editing = (action) => ({ label: t("Edit"), icon: "edit", action });

export const adder = (label, action) => button(label, action, { kind: "primary", icon: "plus" });

/** A table's last column. A row with no entries has no menu. */
export function actionsColumn(entriesOf) {
  const cell = (row) => entriesOf(row).some(Boolean) && menu(entriesOf(row));
  return { title: h("span.unseen", t("Actions")), kind: "actions", cell };
}

export function showOnce(title, hint, value) {
  const done = button(t("Done"), () => opened.close(), { kind: "primary", autofocus: true });
  const opened = dialog({ title, hint }, codeBlock(value), h(".form-actions", done));
}

export function saved() {
  toast(t("Saved."));
  refresh();
}
