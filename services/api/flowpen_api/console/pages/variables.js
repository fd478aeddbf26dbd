// The tenant's variables. A secret one can be written, and never read.

import { api, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { can } from "../lib/session.js";
import { badge, page, timeAgo } from "../ui/page.js";
import { emptyState } from "../ui/states.js";
import { table } from "../ui/table.js";
import { actionsColumn, adder, deletion, edit, editing } from "./shared/actions.js";
import { forAdmins } from "./shared/parts.js";
import { text, toggle } from "./shared/schema.js";

const isSecret = (variable) => variable.type === "Credential";

export default async function variablesPage() {
  const columns = [
    { title: t("Name"), cell: ({ name }) => h("code.name", name) },
    {
      title: t("Value"),
      cell: (each) => (isSecret(each) ? badge(t("Secret")) : h("span.clip.brief", each.value)),
    },
    { title: t("Added"), cell: (each) => timeAgo(each.created_at) },
    can("admin") && actionsColumn(actionsOf),
  ];
  const empty = emptyState({
    icon: "variable",
    title: t("No variables yet"),
    hint: forAdmins(t("Add a key or a setting here, and name it in a flow's fields.")),
  });
  return page(
    {
      title: t("Variables"),
      hint: t("Values that flows use by name. A run gets only those that its flow names."),
      actions: can("admin") && adder(t("Add a variable"), () => editVariable()),
    },
    table(columns, await api.get("/variables/"), { empty }),
  );
}

function actionsOf(variable) {
  return [
    editing(() => editVariable(variable)),
    deletion(variable.name, t("Flows that name it will not run."), () =>
      api.delete(path`/variables/${variable.id}`),
    ),
  ];
}

function editVariable(old) {
  const isKept = old && isSecret(old);
  function submit({ name, value = isKept ? undefined : "", secret }) {
    const fields = { name, value, type: secret ? "Credential" : "Generic" };
    return old ? api.patch(path`/variables/${old.id}`, fields) : api.post("/variables/", fields);
  }
  return edit({
    title: old ? t("Edit {name}", old) : t("Add a variable"),
    properties: {
      name: text(t("Name")),
      // Not a password field, which would drop the line breaks of a certificate.
      value: text(t("Value"), {
        format: "code",
        description: isKept ? t("Leave it empty to keep the stored one.") : undefined,
      }),
      secret: toggle(t("Secret"), {
        default: true,
        description: t("A secret is never shown again, and is masked in what runs report."),
      }),
    },
    required: old ? ["name"] : ["name", "value"],
    values: old && { name: old.name, value: old.value, secret: isSecret(old) },
    submit,
  });
}
