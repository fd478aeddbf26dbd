// The tenant's model providers, and those that the operator lends it.

import { api, path } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { asSentence } from "../../lib/format.js";
import { t } from "../../lib/i18n.js";
import { can } from "../../lib/session.js";
import { button } from "../../ui/button.js";
import { dialog } from "../../ui/dialog.js";
import { form } from "../../ui/form.js";
import { page, section } from "../../ui/page.js";
import { emptyState, notice } from "../../ui/states.js";
import { table } from "../../ui/table.js";
import { actionsColumn, adder, deletion, editing } from "../shared/actions.js";
import { bindingsOf } from "../shared/bindings.js";
import { forAdmins } from "../shared/parts.js";
import { text } from "../shared/schema.js";
import { columns, fallbackField } from "./columns.js";
import { editProvider, makerOf } from "./form.js";

export default async function modelsPage() {
  const [all, kinds, bindings] = await Promise.all([
    api.get("/providers"),
    api.get("/provider-kinds"),
    bindingsOf("model"),
  ]);
  const [own, lent] = [all.filter((each) => !each.lent), all.filter((each) => each.lent)];
  const add = (kind) => editOwn(null, { kind, name: kind, fallback: !all.length });
  const empty = emptyState({
    icon: "spark",
    title: t("No provider of your own yet"),
    hint: forAdmins(t("Choose where your models come from, and give its key.")),
    action: can("admin") && kinds.map(({ kind }) => button(makerOf(kind), () => add(kind))),
  });
  const { name, kind, model, models, budget } = columns();
  const actions = actionsColumn(actionsOf);
  return page(
    {
      title: t("Models"),
      hint: t("The providers that serve your flows' models. Their keys never enter a sandbox."),
      actions: can("admin") && adder(t("Add a provider"), () => add()),
    },
    table([name, kind, model, actions], own, { empty }),
    lent.length > 0 &&
      section(
        { title: t("Lent by the operator"), hint: t("They need no key, and have a budget.") },
        table([name, model, models, budget, actions], lent),
      ),
    bindings,
  );
}

const editOwn = (...given) => editProvider("/providers", { fallback: fallbackField() }, ...given);

function actionsOf(provider) {
  const isOwn = can("admin") && !provider.lent;
  return [
    { label: t("Test"), icon: "play", action: () => test(provider) },
    isOwn && editing(() => editOwn(provider)),
    isOwn &&
      deletion(provider.name, t("Flows and knowledge bases that need it will stop working."), () =>
        api.delete(path`/providers/${provider.id}`),
      ),
  ];
}

function test({ id, name, default_model, models }) {
  const outcome = h("div", { role: "status" });
  async function submit(trial) {
    fill(outcome);
    const { ok, text: answer, error } = await api.post(path`/providers/${id}/test`, trial);
    const words = ok ? t("It answered: {answer}", { answer }) : asSentence(error.message);
    fill(outcome, notice(ok ? "success" : "danger", words));
  }
  dialog(
    { title: t("Test {name}", { name }), hint: t("This asks a chat model for one word.") },
    form({
      schema: {
        required: ["model"],
        properties: { model: text(t("Model"), { examples: models }) },
      },
      values: { model: default_model },
      label: t("Test"),
      submit,
    }),
    outcome,
  );
}
