// An admin signs in at a tool's own site, and the result becomes a credential.

import { addressOf, api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { t } from "../../lib/i18n.js";
import { poll } from "../../lib/router.js";
import { dialog, formDialog } from "../../ui/dialog.js";
import { saved } from "../shared/actions.js";
import { folded, mapping, secret, text } from "../shared/schema.js";

export async function signInWithOAuth(provider, route, signal) {
  const redirect_uri = location.origin + addressOf("/tools/oauth/callback");
  const isMcp = provider.kind === "mcp";
  const unlessFound = (field) => (isMcp ? folded(field) : field);
  const properties = {
    name: text(t("Name of the credential")),
    authorization_url: unlessFound(text(t("Authorization URL"), { format: "uri" })),
    token_url: unlessFound(text(t("Token URL"), { format: "uri" })),
    client_id: unlessFound(
      text(t("Client ID"), {
        description: t("Register the client with the redirect URI `{uri}`.", { uri: redirect_uri }),
      }),
    ),
    client_secret: unlessFound(secret(t("Client secret"))),
    scope: unlessFound(text(t("Scope"))),
    parameters: folded(mapping(t("Further parameters"))),
  };
  const required = isMcp ? ["name"] : ["name", "authorization_url", "token_url", "client_id"];
  const begun = await formDialog({
    title: t("Sign in with OAuth"),
    hint: isMcp ? t("Most MCP servers need nothing more than this.") : null,
    schema: { properties, required },
    values: { name: "default" },
    label: t("Continue"),
    submit: (fields) => api.post(`${route}/oauth`, { ...fields, redirect_uri }),
  });
  if (begun) await awaitCredential(provider, begun.authorization_url, signal);
}

async function awaitCredential({ id, credentials }, href, signal) {
  const link = { href, target: "_blank", rel: "noopener noreferrer" };
  const opened = dialog(
    {
      title: t("Sign in with OAuth"),
      hint: t("Sign in within ten minutes. This page notices when you are done."),
    },
    h("a.button.primary", link, t("Sign in at {host}", { host: new URL(href).host })),
  );
  const known = new Set(credentials.map((each) => each.id));
  poll(signal, 1000, async () => {
    const now = (await api.get("/tools/providers")).find((each) => each.id === id);
    if (now.credentials.some((each) => !known.has(each.id))) opened.close(true);
    return opened.element.open;
  });
  if (await opened.closed) saved();
}
