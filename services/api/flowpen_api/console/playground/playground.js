// Tries a flow: as a chat if it takes messages, and otherwise through a form.

import { api, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { button } from "../ui/button.js";
import { fieldsOf } from "../ui/form/fields.js";
import { emptyState, errorState, loadingState, notice } from "../ui/states.js";
import { composer } from "./composer.js";
import { conversation } from "./conversation.js";
import { inputFields, inputForm, withFilesSent } from "./inputs.js";
import { markdown } from "./markdown.js";

export function playground(flowId, { openNeeds, ...options }) {
  const top = h(".stack");
  const scroller = h(".playground-scroll", top);
  const talk = conversation(flowId, { scroller, ...options });
  const hindrance = h(
    ".hindrance",
    { hidden: true },
    notice(
      "warning",
      t("This flow cannot run yet."),
      " ",
      h("button.link", { onclick: openNeeds }, t("See what it needs")),
    ),
  );
  const bottom = h("div");
  const shown = { version: null, face: "" };

  async function load() {
    try {
      const face = await api.get(path`/flows/${flowId}/interface`);
      // A new version that takes the same inputs keeps what was typed.
      if (shown.face === JSON.stringify(face)) return;
      shown.face = JSON.stringify(face);
      (face.is_chat ? showChat : showForm)(face);
    } catch (error) {
      showNothing(errorState(error, load));
    }
  }

  function showChat({ opener, suggestions, inputs, attachments }) {
    const { schema, values, control } = inputFields(inputs);
    const fields = fieldsOf(schema, values, { control });
    const inputsForm = h(
      "form.input-form",
      { onsubmit: (event) => event.preventDefault() },
      fields.element,
    );
    const folder = h(
      "details",
      { open: inputs.some((spec) => spec.required) },
      h("summary", t("Inputs")),
      inputsForm,
    );

    function send(text, files = []) {
      folder.open ||= !inputsForm.checkValidity();
      if (!inputsForm.reportValidity()) return false;
      return talk.start({ text, files, inSession: true }, async () => {
        const named = await withFilesSent(fields.read());
        const { attached } = await withFilesSent({ attached: files });
        for (const { name } of files.length ? attachments : []) named[name] = attached;
        // With no text, the flow's own default takes its place.
        return { input_value: text || undefined, inputs: named };
      });
    }

    const hint = t("Write a message, and watch the nodes light up.");
    fill(
      top,
      inputs.length > 0 && folder,
      opener
        ? markdown(opener)
        : h(".until-first", emptyState({ icon: "chat", title: t("Try this flow"), hint })),
      h(
        ".row.wrap.until-first",
        suggestions.map((text) => button(text, () => send(text), { kind: "small suggestion" })),
      ),
    );
    fill(
      bottom,
      h(".restart", button(t("New chat"), talk.clear, { kind: "small quiet", icon: "refresh" })),
      composer({ attachments, send }),
    );
  }

  function showForm({ inputs, attachments }) {
    const submit = (given) => talk.start({ inSession: false }, () => ({ inputs: given }));
    const specs = [...inputs, ...attachments.map((spec) => ({ ...spec, title: t("Files") }))];
    fill(
      top,
      !specs.length && h("p.muted", t("This flow takes no inputs.")),
      inputForm(specs, { submit, label: t("Run") }),
    );
    fill(bottom);
  }

  /** Loads what a saved version takes. An unfinished one, given as null, takes nothing. */
  function follow(version) {
    if (version === null)
      showNothing(h("p.muted", t("Fix the flow's problems and save it, to try it here.")));
    else if (version !== shown.version) load();
    shown.version = version;
  }

  function showNothing(why) {
    shown.face = "";
    fill(top, why);
    fill(bottom);
  }

  function showHindrance(isHindered) {
    hindrance.hidden = !isHindered;
  }

  fill(top, loadingState());
  scroller.append(talk.element);
  return { element: h(".playground", hindrance, scroller, bottom), follow, showHindrance };
}
