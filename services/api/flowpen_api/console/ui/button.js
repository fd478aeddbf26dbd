// Buttons. One whose action is slow is busy meanwhile, and one whose action fails says why.

import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { icon } from "./icons.js";
import { reporting, toast } from "./toast.js";

/** `kind` is any of "primary", "danger", "quiet" and "small", with spaces between. */
export function button(label, action, { kind = "", icon: name, ...attributes } = {}) {
  const element = h(
    "button.button",
    { type: "button", class: kind, ...attributes },
    name && icon(name),
    label,
  );
  if (action) element.onclick = (event) => whileBusy(element, () => reporting(action, event));
  return element;
}

export function iconButton(name, label, action, { kind = "quiet", ...attributes } = {}) {
  const named = { title: label, "aria-label": label, ...attributes };
  return button(null, action, { kind: `square ${kind}`, icon: name, ...named });
}

/** Unlike `disabled`, this keeps the keyboard's place. */
export async function whileBusy(element, work) {
  if (element.ariaBusy === "true") return;
  element.ariaBusy = "true";
  try {
    await work();
  } finally {
    element.ariaBusy = null;
  }
}

export function copyButton(text) {
  return iconButton("copy", t("Copy"), async ({ currentTarget }) => {
    // Browsers have the clipboard's API only for https and localhost.
    if (navigator.clipboard) await navigator.clipboard.writeText(text);
    else copyBySelecting(text, currentTarget);
    toast(t("Copied."));
  });
}

function copyBySelecting(text, beside) {
  const holder = h("textarea.unseen", { value: text });
  beside.after(holder);
  holder.select();
  document.execCommand("copy");
  holder.remove();
  beside.focus();
}
