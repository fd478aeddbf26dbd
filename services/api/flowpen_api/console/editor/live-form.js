// A form that changes the draft as it is filled in. It sends only the fields that were touched.

import { fill, h } from "../lib/dom.js";
import { fieldsOf } from "../ui/form/fields.js";
import { notice } from "../ui/states.js";
import { messageOf, toast } from "../ui/toast.js";

const PAUSE_MS = 450;

/**
 * `operationsFor(changes)` gets each touched field's value, which is undefined if it is empty.
 * The form stops listening when `signal` aborts.
 */
export function liveForm(draft, { schema, values, control, operationsFor, signal }) {
  const fields = fieldsOf(schema, values, { control });
  const failure = h(".form-failure");
  const element = h(
    "form.stack.live",
    { oninput, onsubmit, novalidate: true },
    fields.element,
    failure,
  );
  const first = fields.read();
  const touched = new Set();
  let timer = null;

  function oninput() {
    element.dataset.pending = "";
    clearTimeout(timer);
    timer = setTimeout(flush, PAUSE_MS);
  }

  function onsubmit(event) {
    event.preventDefault();
    flush();
  }

  function flush() {
    if (timer === null) return;
    clearTimeout(timer);
    timer = null;
    // Half-typed JSON reads as empty, and must not clear its field.
    const isBroken = (input) => input.validity.customError || input.validity.badInput;
    const broken = [...element.elements].find(isBroken);
    if (broken) return settle(broken.validationMessage);
    const now = fields.read();
    for (const name of Object.keys(schema.properties)) {
      if (JSON.stringify(now[name]) !== JSON.stringify(first[name])) touched.add(name);
    }
    if (!touched.size) return settle();
    const changes = Object.fromEntries([...touched].map((name) => [name, now[name]]));
    draft.apply(operationsFor(changes), element).then(
      () => settle(),
      (error) => settle(messageOf(error)),
    );
  }

  function settle(refusal) {
    if (timer === null) delete element.dataset.pending;
    draft.refusedForms.delete(element);
    if (refusal && signal.aborted) toast(refusal, "danger");
    else if (refusal) draft.refusedForms.add(element);
    fill(failure, refusal && notice("danger", refusal));
  }

  draft.addEventListener("flush", flush, { signal });
  signal.addEventListener("abort", () => {
    draft.refusedForms.delete(element);
    flush();
  });
  return { element, showProblems: fields.showProblems };
}

/** For a mapping that is merged by name: what is to be set, with null for each name that has gone. */
export function mergedChange(known, now = {}) {
  const gone = [...known].filter((name) => !Object.hasOwn(now, name));
  return { ...Object.fromEntries(gone.map((name) => [name, null])), ...now };
}
