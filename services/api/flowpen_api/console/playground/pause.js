// The form with which a paused run asks a person.

import { fill, h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { button, whileBusy } from "../ui/button.js";
import { fieldsOf } from "../ui/form/fields.js";
import { notice } from "../ui/states.js";
import { messageOf } from "../ui/toast.js";
import { inputFields, withFilesSent } from "./inputs.js";
import { markdown } from "./markdown.js";

export function pauseForm({ message, fields: specs = [], actions = {} }, answer) {
  const { schema, values, control } = inputFields(specs);
  const fields = fieldsOf(schema, values, { control });
  const failure = h(".form-failure");
  const choices = Object.keys(actions).length ? Object.entries(actions) : [[null, t("Continue")]];
  const buttons = choices.map(([, label], index) =>
    button(label, null, { type: "submit", kind: index === 0 ? "primary" : "" }),
  );

  function onsubmit(event) {
    event.preventDefault();
    const [action] = choices[buttons.indexOf(event.submitter)];
    whileBusy(event.currentTarget, async () => {
      try {
        await answer({ action, inputs: await withFilesSent(fields.read()) });
      } catch (error) {
        fill(failure, notice("danger", messageOf(error)));
      }
    });
  }

  return h(
    "form.pause.stack.input-form",
    { onsubmit },
    message && markdown(message),
    specs.length > 0 && fields.element,
    failure,
    h(".row.wrap", buttons),
  );
}
