// Signing in with a password, a key, or at the OIDC issuer.

import { api } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { form } from "../ui/form.js";
import { notice } from "../ui/states.js";
import { tabs } from "../ui/tabs.js";
import { door, enter } from "./door.js";

// The page to return to travels in a cookie.
const LONGEST_PAGE = 300;

export default async function signInPage({ query }) {
  const { sign_in_url } = await api.get("/oidc");
  const schemas = { password: passwordSchema(), key: keySchema() };
  const place = h("div");
  const submit = (proof) => enter(proof, query.next);
  const show = (way) => fill(place, form({ schema: schemas[way], submit, label: t("Sign in") }));
  show("password");
  return door(
    t("Sign in to Flowpen"),
    t("No account yet? Ask an admin of your tenant for an invitation."),
    query.failure && notice("danger", failureOf(query.failure)),
    sign_in_url && issuerLink(sign_in_url, query.next),
    tabs({ password: t("Password"), key: t("API key") }, "password", show),
    place,
  );
}

function issuerLink(url, next = "/") {
  const href = `${url}?${new URLSearchParams({ next: next.length > LONGEST_PAGE ? "/" : next })}`;
  return h("a.button", { href }, t("Continue with single sign-on"));
}

function failureOf(code) {
  const reasons = new Map([
    ["stale", t("That sign-in took too long, or began in another browser. Try again.")],
    ["denied", t("The sign-in was declined at your identity provider.")],
    ["no_tenant", t("Your account belongs to no tenant here. Ask the operator for access.")],
    ["no_role", t("Your account has no role here. Ask the operator for access.")],
    ["tenant_suspended", t("The operator has suspended your tenant.")],
  ]);
  return reasons.get(code) ?? t("Single sign-on failed. The server's log tells the operator why.");
}

function passwordSchema() {
  const text = (title, more) => ({ type: "string", title, ...more });
  return {
    required: ["email", "password"],
    properties: {
      email: text(t("Email"), { "x-autocomplete": "username" }),
      password: text(t("Password"), { format: "password", "x-autocomplete": "current-password" }),
      tenant: text(t("Tenant"), {
        description: t("Only if you belong to several."),
        "x-advanced": true,
      }),
    },
  };
}

function keySchema() {
  const description = t("A tenant's key, or the operator's.");
  const key = { type: "string", format: "password", title: t("Key"), description };
  return { required: ["key"], properties: { key } };
}
