// The Details tab: the selected node, or else the flow.

import { api } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { reporting } from "../ui/toast.js";
import { flowDetails } from "./flow-details.js";
import { nodeDetails } from "./node-details.js";

export function detailsPanel(draft, actions) {
  const element = h(".panel-body.stack");
  const variables = [];
  let forms = new AbortController();
  let selected = null;
  let shown = null;
  let shape = "";

  /** A template's text can make new fields. */
  const shapeOf = (node) =>
    node && !node.any_field ? node.fields.map((field) => field.name).join() : "";

  function build() {
    forms.abort();
    forms = new AbortController();
    const node = draft.node(selected);
    const context = { ...actions, variables, signal: forms.signal };
    shown = node ? nodeDetails(draft, node, context) : flowDetails(draft, context);
    shape = shapeOf(node);
    fill(element, shown.content);
  }

  function rebuildInPlace() {
    const { activeElement: input } = document;
    const name = element.contains(input) && input.closest("[data-field]")?.dataset.field;
    const { scrollTop } = element;
    build();
    element.scrollTop = scrollTop;
    const again =
      name && element.querySelector(`[data-field="${CSS.escape(name)}"] ${input.localName}`);
    if (!again) return;
    again.focus();
    if (input.selectionStart != null)
      again.selectionStart = again.selectionEnd = input.selectionStart;
  }

  draft.addEventListener("change", ({ detail: source }) => {
    const isOwn = element.contains(source ?? null) && shape === shapeOf(draft.node(selected));
    // A form with typing that is not yet sent stays. Its own answer is about to come.
    if (isOwn || element.querySelector("[data-pending]")) shown.update();
    else rebuildInPlace();
  });
  build();
  reporting(async () => variables.push(...(await api.get("/variables/")).map(({ name }) => name)));

  function show(id) {
    if (id === selected) return;
    selected = id;
    build();
    element.scrollTop = 0;
  }

  return { element, show };
}
