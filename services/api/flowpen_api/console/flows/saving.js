// Saves a draft, asking first wherever that could surprise its author or the flow's callers.

import { t } from "../lib/i18n.js";
import { confirmDialog, dialog } from "../ui/dialog.js";
import { codeBlock } from "../ui/page.js";
import { messageOf, toast } from "../ui/toast.js";
import { unsaved } from "./unsaved.js";

const REFUSALS = [400, 403, 404, 409, 413, 422];

/** Puts this tab's unsaved changes on top of the newest version, or else hands them back. */
export async function takeUpChanges(draft) {
  const { version, steps } = unsaved.of(draft.id) ?? {};
  if (!steps) return;
  try {
    await draft.resume(steps);
  } catch (error) {
    if (!REFUSALS.includes(error.status)) throw error;
    const title = t("Your unsaved changes no longer fit this flow");
    const hint = `${messageOf(error)} ${t("Copy what you need before you close this.")}`;
    const changes = codeBlock(JSON.stringify(steps.flat(), null, 2));
    dialog({ title, hint, wide: true }, changes).closed.then(() => unsaved.forget(draft.id));
    return;
  }
  if (version === draft.view.version) return;
  dialog({
    title: t("Someone else has saved this flow"),
    hint: t("Your unsaved changes are now on top of theirs. Look the result over before you save."),
  });
}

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
