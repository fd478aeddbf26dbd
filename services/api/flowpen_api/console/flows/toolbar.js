// The bar above the canvas.

import { fill, h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { navigate } from "../lib/router.js";
import { button, iconButton } from "../ui/button.js";
import { confirmDialog } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { menu } from "../ui/menu.js";
import { badge } from "../ui/page.js";
import { flowActions } from "./actions.js";
import { save } from "./saving.js";
import { showSnippets } from "./snippets.js";
import { formatName } from "./words.js";

export function toolbar(draft) {
  const title = h("h1.clip");
  const state = h("small.save-state", { role: "status" });
  const saver = button(t("Save"), () => save(draft));
  const undo = iconButton("undo", t("Undo"), () => draft.settled().then(() => draft.undo()));
  const redo = iconButton("undo", t("Redo"), () => draft.redo(), { kind: "quiet mirrored" });

  function update() {
    const { name, version } = draft.view;
    fill(title, name);
    fill(state, draft.isChanged ? t("Unsaved changes") : t("Version {version}", { version }));
    state.classList.toggle("changed", draft.isChanged);
    saver.classList.toggle("primary", draft.isChanged);
    undo.disabled = !draft.isChanged;
    redo.disabled = !draft.canRedo;
  }

  const leave = () => navigate("/flows");
  const items = () => [
    draft.isChanged && { label: t("Discard changes"), icon: "undo", action: () => discard(draft) },
    ...flowActions({ id: draft.id, name: draft.view.name }, [], leave),
  ];
  draft.addEventListener("change", update);
  update();
  return h(
    "header.toolbar",
    h("a.button.quiet.square", { href: "#/flows", "aria-label": t("All flows") }, icon("back")),
    h(".row.grow", title, badge(formatName(draft.view.format)), state),
    undo,
    redo,
    button(t("Call it"), () => showSnippets(draft.id), { icon: "code" }),
    saver,
    menu(items),
  );
}

async function discard(draft) {
  const title = t("Discard your unsaved changes?");
  if (await confirmDialog({ title, label: t("Discard changes") })) await draft.discard();
}
