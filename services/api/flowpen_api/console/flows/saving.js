// Saves a draft, asking first wherever that could surprise its author or the flow's callers.

import { t } from "../lib/i18n.js";
import { confirmDialog } from "../ui/dialog.js";
import { toast } from "../ui/toast.js";

/** Resolves to whether nothing is left unsaved. */
export async function save(draft, options = {}) {
  await draft.settled();
  if (draft.refusedForms.size) {
    toast(t("Nothing was saved. Correct the error under Details first."), "danger");
    return false;
  }
  if (!draft.isChanged) return true;
  try {
    await draft.save(options);
  } catch (error) {
    if (error.code === "unfinished") {
      return (await agreesToBreak()) && save(draft, { allow_unfinished: true });
    }
    if (error.status !== 409 || !(await offerToRebase(draft))) throw error;
    return false;
  }
  toast(t("Saved as version {version}.", { version: draft.view.version }));
  return true;
}

/** Only a saved version can run. */
export async function saveToRun(draft) {
  await draft.settled();
  if (!draft.isChanged) return true;
  const agrees = await confirmDialog({
    title: t("Save your changes first?"),
    hint: t("Only a saved version can run. The flow's callers will get it too."),
    label: t("Save and run"),
    danger: false,
  });
  return agrees && save(draft);
}

function agreesToBreak() {
  return confirmDialog({
    title: t("Save an unfinished flow?"),
    hint: t("Its callers will be refused until you fix its problems or restore a version."),
    label: t("Save anyway"),
  });
}

/** Resolves to whether there was cause. A locked flow, for one, also answers with a conflict. */
export async function offerToRebase(draft) {
  if (!(await draft.isBehind())) return false;
  const agrees = await confirmDialog({
    title: t("Someone else has saved this flow"),
    hint: t("Your changes can be put on top of theirs. Look the result over, and save again."),
    label: t("Combine the changes"),
    danger: false,
  });
  if (agrees) await draft.rebase();
  return true;
}
