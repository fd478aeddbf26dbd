// What a flow needs from the tenant, what is wrong with it, and which of its nodes are custom code.

import { isCustom } from "../canvas/looks.js";
import { api } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { t, translatedName } from "../lib/i18n.js";
import { can } from "../lib/session.js";
import { button } from "../ui/button.js";
import { icon } from "../ui/icons.js";
import { badge, section } from "../ui/page.js";
import { notice } from "../ui/states.js";
import { reporting } from "../ui/toast.js";
import { droppedSecrets } from "./importing.js";
import { kindOf } from "./supplying.js";
import { problemList } from "./words.js";

export function needsPanel(draft, reveal) {
  const element = h(".panel-body.stack");
  const link = (id) =>
    h("button.link", { onclick: () => reveal(id) }, translatedName(draft.node(id)?.title ?? id));
  let bindings = [];

  async function loadBindings() {
    bindings = await api.get("/bindings");
    show();
  }

  async function supply(need) {
    if (!(await kindOf(need).supply(need))) return;
    await Promise.all([loadBindings(), draft.recheck()]);
  }

  function show() {
    const { problems, warnings, nodes, finished } = draft.view;
    const needs = grouped(draft.view, bindings);
    const others = problems.filter((each) => !needs.some((need) => need.problems.includes(each)));
    const coded = nodes.filter(isCustom);
    const dropped = droppedSecrets.get(draft.id);
    const items = needs.map((need) => needItem(need, link, supply));
    fill(
      element,
      verdict(draft.view, needs),
      others.length > 0 && notice("danger", problemList(others, link)),
      !finished &&
        nodes.length > 0 &&
        !needs.length &&
        h("p.muted", t("The models and secrets that it needs are listed once this is mended.")),
      needs.length > 0 && section({ title: t("What it needs") }, h(".items", items)),
      codeSection(coded, link),
      dropped &&
        notice(
          "info",
          t("Keys in the file were not stored: {fields}.", { fields: dropped.join(", ") }),
        ),
      warnings.length > 0 && section({ title: t("Worth knowing") }, problemList(warnings, link)),
    );
  }

  draft.addEventListener("change", show);
  show();
  reporting(loadBindings);
  return element;
}

/** One entry for each thing, however many nodes need it. Those that are lacking come first. */
function grouped({ needs, problems }, bindings) {
  const groups = Map.groupBy(needs, ({ kind, name }) => `${kind} ${name}`);
  const entries = [...groups.values()].map((same) => {
    const [{ kind, name }] = same;
    const nodes = [...new Set(same.map((need) => need.node))];
    const isAlone = (node) =>
      needs.every((n) => n.kind !== kind || n.node !== node || n.name === name);
    const isOwn = ({ code, node, message }) =>
      code === `missing_${kind}` &&
      nodes.includes(node) &&
      (isAlone(node) || message.includes(`'${name}'`));
    const binding = bindings.find((each) => each.kind === kind && each.name === name);
    const entersCode = same.some((need) => need.enters_code);
    return { ...same[0], nodes, binding, entersCode, problems: problems.filter(isOwn) };
  });
  return entries.sort((a, b) => Math.sign(b.problems.length) - Math.sign(a.problems.length));
}

function verdict({ runnable, finished, nodes }, needs) {
  if (!nodes.length) return notice("info", t("Add a node to begin."));
  if (runnable) return notice("success", t("This flow is ready to run."));
  if (!finished || !needs.some((need) => need.problems.length)) return null;
  return notice(
    "warning",
    can("admin")
      ? t("Supply what is missing, and the flow can run.")
      : t("Ask an admin to supply what is missing."),
  );
}

function needItem(need, link, supply) {
  const kind = kindOf(need);
  const isLacking = need.problems.length > 0;
  const { to, model } = need.binding ?? {};
  const users = need.nodes.filter(Boolean);
  const canSupply = can("admin") && kind.supply && (isLacking || kind.isBound || need.optional);
  const [state, tone] = stateOf(need);
  const look = { kind: isLacking ? "small primary" : "small quiet" };
  return h(
    ".item",
    h("span.item-icon", { class: tone }, icon(kind.icon)),
    h(
      ".grow",
      h("strong.clip", { title: need.name }, kind.nameOf?.(need) ?? need.name),
      h(
        "small.clip",
        kind.title,
        users.slice(0, 3).map((id, index) => [index ? ", " : ` · ${t("Used by")} `, link(id)]),
      ),
      to && h("small.clip", t("Bound to {name}", { name: model ? `${to} / ${model}` : to })),
      need.entersCode && h("small.clip", t("Custom code can read it.")),
    ),
    !(canSupply && isLacking) && badge(state, tone),
    canSupply && button(isLacking ? kind.verb : t("Change"), () => supply(need), look),
  );
}

function stateOf({ problems, optional, binding }) {
  if (problems.length) return [t("Missing"), "warning"];
  return optional && !binding ? [t("Optional"), "neutral"] : [t("Ready"), "success"];
}

function codeSection(nodes, link) {
  const hint = nodes.length
    ? t("These nodes carry their own code. It runs only in your tenant's sandbox.")
    : t("None. No node carries code of its own.");
  const item = (node) =>
    h(
      ".item",
      h("span.item-icon.neutral", icon("code")),
      h(".grow", link(node.id), h("small.clip", node.id)),
    );
  return section(
    { title: t("Custom code"), hint },
    nodes.length > 0 && h(".items", nodes.map(item)),
  );
}
