// A whole form from a JSON Schema: its fields, its buttons, and a refusal shown in place.

import { fill, h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { button, whileBusy } from "./button.js";
import { fieldsOf } from "./form/fields.js";
import { notice } from "./states.js";
import { messageOf } from "./toast.js";

/** `submit` gets the values. A field left empty is absent from them. */
export function form({ schema, values, submit, cancel, label = t("Save"), ...options }) {
  const fields = fieldsOf(schema, values, options);
  const failure = h(".form-failure");
  const send = button(label, null, { type: "submit", kind: "primary" });

  async function attempt() {
    fill(failure);
    fields.showProblems([]);
    try {
      await submit(fields.read());
    } catch (error) {
      const problems = error.problems ?? [];
      const isPlaced = problems.length && !fields.showProblems(problems).length;
      if (!isPlaced) fill(failure, notice("danger", messageOf(error)));
    }
  }

  const onsubmit = (event) => {
    event.preventDefault();
    whileBusy(send, attempt);
  };
  fields.element.querySelector("input, textarea, select")?.setAttribute("autofocus", "");
  return h(
    "form.stack",
    { onsubmit },
    fields.element,
    failure,
    h(".form-actions", cancel && button(t("Cancel"), cancel), send),
  );
}
