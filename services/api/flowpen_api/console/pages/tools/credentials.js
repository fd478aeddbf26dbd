// A tool provider's credentials, which can be written and never read.

import { api, path } from "../../lib/api.js";
import { asSentence } from "../../lib/format.js";
import { t } from "../../lib/i18n.js";
import { can } from "../../lib/session.js";
import { button } from "../../ui/button.js";
import { badge, section } from "../../ui/page.js";
import { table } from "../../ui/table.js";
import { toast } from "../../ui/toast.js";
import { actionsColumn, deletion, edit, saved } from "../shared/actions.js";
import { titled } from "../shared/parts.js";
import { choice, folded, mapping, secret, text, toggle, when } from "../shared/schema.js";
import { signInWithOAuth } from "./oauth.js";

const PREFIX = "secret_";

export const REQUIRED = ["type", "token", "username", "value", "token_url"].map((n) => PREFIX + n);

const typeNames = () => ({
  bearer: t("Bearer token"),
  key: t("API key"),
  basic: t("User name and password"),
  headers: t("Headers"),
  oauth: t("OAuth client"),
  values: t("Values for its own code"),
});

/** Their names have a prefix, so that they can share a form with a provider's settings. */
export function secretFields({ kind, declared }, { optional = false } = {}) {
  const places = { header: t("A header"), query: t("The query"), cookie: t("A cookie") };
  const byType = {
    bearer: { token: secret(t("Token")) },
    key: {
      value: secret(t("Key")),
      in: choice(t("Sent in"), places, { default: "header" }),
      name: text(t("Sent as"), { default: "X-API-Key" }),
    },
    basic: { username: text(t("User name")), password: secret(t("Password")) },
    headers: { headers: mapping(t("Headers"), secret()) },
    oauth: {
      token_url: text(t("Token URL"), { format: "uri" }),
      client_id: text(t("Client ID")),
      client_secret: secret(t("Client secret")),
      scope: text(t("Scope")),
      refresh_token: secret(t("Refresh token")),
    },
    values: valueFields(declared?.values ?? []),
  };
  const types = kind === "plugin" ? { values: typeNames().values } : typeNames();
  const fields = Object.keys(types).flatMap((type) =>
    Object.entries(when({ [`${PREFIX}type`]: type }, byType[type])),
  );
  const type = choice(t("Credential"), { ...(optional && { none: t("None") }), ...types });
  return Object.fromEntries([["type", type], ...fields].map(([n, each]) => [PREFIX + n, each]));
}

/** A plugin declares its values. It may take others too, such as the tokens of its own OAuth. */
function valueFields(declared) {
  if (!declared.length) return { values: mapping(t("Values"), secret()) };
  const field = ({ name, title, secret: isSecret, options, default: usual }) => [
    name,
    (isSecret ? secret : text)(title || name, { enum: options, default: usual }),
  ];
  const properties = Object.fromEntries(declared.map(field));
  const required = declared.filter((each) => each.required).map((each) => each.name);
  return {
    declared: { title: t("Values"), properties, required },
    values: folded(mapping(t("Other values"), secret())),
  };
}

export function secretOf(values) {
  const own = Object.entries(values).filter(([name]) => name.startsWith(PREFIX));
  const named = own.map(([name, value]) => [name.slice(PREFIX.length), value]);
  const { declared, ...found } = Object.fromEntries(named);
  if (found.type === "values") found.values = { ...found.values, ...declared };
  return found.type && found.type !== "none" ? found : undefined;
}

export async function testProvider(route, credential) {
  const { ok, error } = await api.post(`${route}/test`, { credential });
  toast(ok ? t("It works.") : asSentence(error.message), ok ? "success" : "danger");
}

export function credentialsOf(provider, route, signal) {
  const columns = [
    {
      title: t("Name"),
      cell: (each) => titled(each.name, null, each.default && badge(t("Default"), "info")),
    },
    { title: t("Kind"), cell: ({ type }) => typeNames()[type] },
    actionsColumn((credential) => actionsOf(route, credential)),
  ];
  const signIn = () => signInWithOAuth(provider, route, signal);
  const hasAny = provider.credentials.length > 0;
  const lack = provider.declared?.values?.some((each) => each.required)
    ? t("It needs one before its tools work. An admin adds it here.")
    : t("It has none. If its server asks for one, an admin adds it here.");
  return section(
    {
      title: t("Credentials"),
      hint: hasAny ? null : lack,
      actions: can("admin") && [
        provider.kind !== "plugin" && button(t("Sign in with OAuth"), signIn, { icon: "link" }),
        button(t("Add a credential"), () => addCredential(provider, route), { icon: "plus" }),
      ],
    },
    hasAny && table(columns, provider.credentials),
  );
}

function actionsOf(provider, { name, default: isDefault }) {
  const route = provider + path`/credentials/${name}`;
  const choose = () => api.put(`${route}/default`).then(saved);
  return [
    { label: t("Test"), icon: "play", action: () => testProvider(provider, name) },
    can("admin") &&
      !isDefault && { label: t("Make it the default"), icon: "check", action: choose },
    can("admin") && deletion(name, t("Flows that name it will not run."), () => api.delete(route)),
  ];
}

function addCredential(provider, route) {
  const { credentials } = provider;
  return edit({
    title: t("Add a credential"),
    hint: t("It is tried before it is saved, and replaces one of the same name."),
    properties: {
      name: text(t("Name")),
      ...secretFields(provider),
      ...(credentials.length && { default: toggle(t("Make it the default")) }),
    },
    required: ["name", ...REQUIRED],
    values: credentials.length ? {} : { name: "default" },
    submit: (values) => {
      const body = { name: values.name, default: values.default, secret: secretOf(values) };
      return api.post(`${route}/credentials`, body);
    },
  });
}
