// Dialogs. The browser keeps the keyboard inside one, and Escape closes it.

import { h, uniqueId } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { button, iconButton } from "./button.js";
import { form } from "./form.js";

/** Opens at once. `closed` resolves to what `close` was given, or undefined if it was dismissed. */
export function dialog({ title, hint, wide = false }, ...content) {
  const id = uniqueId();
  const { promise: closed, resolve } = Promise.withResolvers();
  const close = (result) => {
    resolve(result);
    element.close();
  };
  const onclose = () => {
    resolve();
    element.remove();
  };
  const element = h(
    "dialog.dialog",
    { class: wide && "wide", "aria-labelledby": id, onclose },
    h("header", h("h2", { id }, title), hint && h("p.muted", hint)),
    h(".dialog-body.stack", content),
    iconButton("close", t("Close"), () => close(), { kind: "quiet dialog-close" }),
  );
  document.body.append(element);
  element.showModal();
  return { element, close, closed };
}

/** Takes what `form` takes. Resolves to what `submit` gave (or true), or undefined if dismissed. */
export function formDialog({ title, hint, wide, submit, ...rest }) {
  const opened = dialog(
    { title, hint, wide },
    form({
      ...rest,
      submit: async (values) => opened.close((await submit(values)) ?? true),
      cancel: () => opened.close(),
    }),
  );
  return opened.closed;
}

/** Resolves to whether the person agreed. */
export async function confirmDialog({ title, hint, label = t("Delete"), danger = true }) {
  const opened = dialog(
    { title, hint },
    h(
      ".form-actions",
      button(t("Cancel"), () => opened.close()),
      button(label, () => opened.close(true), { kind: danger ? "primary danger" : "primary" }),
    ),
  );
  return (await opened.closed) === true;
}
