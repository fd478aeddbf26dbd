// Signing in with a password or a key.

import { fill, h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { form } from "../ui/form.js";
import { tabs } from "../ui/tabs.js";
import { door, enter } from "./door.js";

export default function signInPage({ query }) {
  const schemas = { password: passwordSchema(), key: keySchema() };
  const place = h("div");
  const submit = (proof) => enter(proof, query.next);
  const show = (way) => fill(place, form({ schema: schemas[way], submit, label: t("Sign in") }));
  show("password");
  return door(
    t("Sign in to Flowpen"),
    t("No account yet? Ask an admin of your tenant for an invitation."),
    tabs({ password: t("Password"), key: t("API key") }, "password", show),
    place,
  );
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
