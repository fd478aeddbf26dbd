// The panel for one node: its problems, its forms and its connections.

import { lookOf } from "../canvas/looks.js";
import { problemList } from "../flows/words.js";
import { fill, h } from "../lib/dom.js";
import { asSentence } from "../lib/format.js";
import { t, translatedName } from "../lib/i18n.js";
import { button, iconButton } from "../ui/button.js";
import { withCode } from "../ui/form/fields.js";
import { icon } from "../ui/icons.js";
import { codeBlock, section } from "../ui/page.js";
import { notice } from "../ui/states.js";
import { codeForm, fieldsForm, settingsForm } from "./node-forms.js";

/** Gives `{ content, update }`. `update` shows what a change in these forms has led to. */
export function nodeDetails(draft, node, { edits, reveal, debug, openNeeds, variables, signal }) {
  const canChange = draft.takes("configure");
  const fields = fieldsForm(draft, node, variables, signal);
  const code = node.code !== null && canChange && codeForm(draft, node, signal);
  const trouble = h(".form-failure.stack");
  const connections = h("div");
  const look = lookOf(node);
  const title = h("h2.clip");

  function update() {
    const { problems, warnings, needs } = draft.view;
    const own = problems.filter((each) => each.node === node.id);
    const lacks = own.filter((problem) =>
      needs.some(({ kind }) => problem.code === `missing_${kind}`),
    );
    const left = fields.showProblems(own.filter((problem) => !lacks.includes(problem)));
    const rest = code ? code.showProblems(left) : left;
    const notes = warnings.filter((each) => each.node === node.id);
    const listed = (tone, list) =>
      list.length > 0 && notice(tone, problemList(list.map(({ message }) => ({ message }))));
    fill(title, translatedName(draft.node(node.id)?.title));
    fill(
      trouble,
      lacks.map((problem) => lack(problem, openNeeds)),
      listed("warning", rest),
      listed("info", notes),
    );
    fill(connections, connectionList(draft, node, edits, reveal));
  }

  update();
  const small = { kind: "small" };
  const content = [
    h(
      ".stack",
      h(
        ".row",
        h("span.item-icon", { class: look.tone }, icon(look.icon)),
        h(
          ".grow",
          title,
          h("small.clip", node.id === node.type ? node.id : `${node.id} · ${node.type}`),
        ),
        draft.takes("remove") && iconButton("trash", t("Remove node"), () => edits.remove(node.id)),
      ),
      node.description && h("p.muted.about", withCode(node.description.split("\n\n")[0])),
      h(
        ".row.wrap",
        button(t("Run this node"), () => debug(node.id), { ...small, icon: "bug" }),
        draft.takes("connect") &&
          draft.view.nodes.length > 1 &&
          button(t("Connect to…"), () => edits.connect({ source: node.id }), {
            ...small,
            icon: "link",
          }),
        node.has_body &&
          draft.takes("add") &&
          button(t("Add to its body"), () => edits.add(node.id), { ...small, icon: "plus" }),
      ),
    ),
    trouble,
    h("fieldset.field", { disabled: !canChange }, fields.element),
    code ? code.element : node.code && codeBlock(node.code),
    connections,
    canChange &&
      h("details", h("summary", t("Settings")), settingsForm(draft, node, signal).element),
  ];
  return { content, update };
}

/** The server's remedy is a call to the API. Here there is a tab for it. */
function lack({ message }, openNeeds) {
  const link = h("button.link", { onclick: openNeeds }, t("See what it needs"));
  return notice("warning", asSentence(message.split("; ")[0]), " ", link);
}

function connectionList(draft, node, edits, reveal) {
  const edges = draft.view.edges.filter(
    ({ source, target }) => source === node.id || target === node.id,
  );
  if (!edges.length) return null;
  const end = (id, part) => {
    if (id === node.id) return part ?? node.title;
    return h(
      "button.link",
      { onclick: () => reveal(id) },
      draft.node(id)?.title ?? id,
      part && `.${part}`,
    );
  };
  const item = (edge) =>
    h(
      ".item.connection",
      h(".grow", end(edge.source, edge.output), " → ", end(edge.target, edge.field)),
      draft.takes("disconnect") &&
        iconButton("close", t("Disconnect"), () => edits.disconnect(edge), { kind: "quiet small" }),
    );
  return section({ title: t("Connections") }, h(".items", edges.map(item)));
}
