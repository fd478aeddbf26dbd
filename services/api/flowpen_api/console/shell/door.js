// What the pages before signing in share.

import { h } from "../lib/dom.js";
import { chooseLanguage, LANGUAGES, language, t } from "../lib/i18n.js";
import { navigate } from "../lib/router.js";
import { signIn } from "../lib/session.js";
import { logo } from "./sidebar.js";

export function door(title, hint, ...content) {
  const others = Object.entries(LANGUAGES).filter(([code]) => code !== language);
  return h(
    ".door",
    h(".card.stack", logo(), h("header", h("h1", title), h("p.muted", hint)), content),
    others.map(([code, name]) => h("button.link", { onclick: () => chooseLanguage(code) }, name)),
  );
}

/** Replaces the address, which may hold a secret. */
export async function enter(proof, next = "/") {
  await signIn(proof);
  navigate(next, { replace: true });
}

export function newPasswordField() {
  return {
    type: "string",
    format: "password",
    minLength: 12,
    title: t("New password"),
    description: t("At least 12 characters."),
    "x-autocomplete": "new-password",
  };
}
