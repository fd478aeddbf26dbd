// A flow's page: its canvas, and beside that a panel to try it, change it and set it up.

import { createCanvas } from "../canvas/canvas.js";
import { debugDrawer } from "../editor/debug.js";
import { detailsPanel } from "../editor/details.js";
import { editsOf } from "../editor/edits.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { playground } from "../playground/playground.js";
import { tabs } from "../ui/tabs.js";
import { reporting } from "../ui/toast.js";
import { Draft } from "./draft.js";
import { needsPanel } from "./needs.js";
import { offerToRebase, save, saveToRun, takeUpChanges } from "./saving.js";
import { toolbar } from "./toolbar.js";
import { versionsPanel } from "./versions.js";

const STYLES = [
  "./flows.css",
  "./workspace.css",
  "../canvas/canvas.css",
  "../canvas/cards.css",
  "../playground/playground.css",
  "../runs/runs.css",
];

export default async function workspace({ params, query, signal }) {
  const styles = STYLES.map((sheet) => useStyles(import.meta.resolve(sheet)));
  const [draft] = await Promise.all([Draft.open(params.id), ...styles]);
  await takeUpChanges(draft);
  let lastRun = null;
  let hasFollowed = false;

  const openNeeds = () => tabRow.select("needs");
  const edits = editsOf(draft, { select: reveal, canvas: () => canvas });
  const canvas = createCanvas(draft, { edits, onSelect: select, signal });
  const drawer = debugDrawer(draft, { lastRun: () => lastRun, signal });
  const details = detailsPanel(draft, { edits, reveal, debug: drawer.open, openNeeds });
  const chat = playground(draft.id, {
    signal,
    beforeRun: () => saveToRun(draft),
    onProgress: (record) => {
      lastRun = record;
      canvas.showRun(record);
    },
    titleOf: (id) => draft.node(id)?.title,
    openNeeds,
  });
  const panels = {
    run: chat.element,
    details: details.element,
    needs: needsPanel(draft, reveal),
    versions: versionsPanel(draft),
  };
  const count = h("span.badge.warning");
  const labels = {
    run: t("Playground"),
    details: t("Details"),
    needs: [t("Set-up"), count],
    versions: t("Versions"),
  };
  const first = Object.hasOwn(panels, query.tab) ? query.tab : firstTab(draft.view);
  const tabRow = tabs(labels, first, showPanel);

  function showPanel(name) {
    for (const [each, panel] of Object.entries(panels)) panel.hidden = each !== name;
  }

  function select(id) {
    canvas.select(id);
    details.show(id);
    if (id) tabRow.select("details");
  }

  function reveal(id) {
    select(id);
    if (id) canvas.reveal(id);
  }

  function showState() {
    const { problems, version, finished } = draft.view;
    fill(count, new Set(problems.map(({ message }) => message)).size).hidden = !problems.length;
    chat.showHindrance(problems.length > 0);
    if (!draft.isChanged || !hasFollowed) chat.follow(finished || draft.isChanged ? version : null);
    hasFollowed = true;
  }

  draft.addEventListener("change", showState);
  draft.addEventListener("conflict", () => reporting(offerToRebase, draft));
  signal.addEventListener("abort", () => draft.settled());
  addEventListener("keydown", (event) => shortcut(event, draft), { signal });
  showPanel(first);
  showState();
  return h(
    ".workspace",
    toolbar(draft),
    h(".stage", canvas.element, drawer.element),
    h("aside.panel", tabRow, Object.values(panels)),
  );
}

function firstTab(view) {
  if (!view.nodes.length) return "details";
  return view.problems.length ? "needs" : "run";
}

function shortcut(event, draft) {
  if (!(event.ctrlKey || event.metaKey) || document.querySelector("dialog[open]")) return;
  const isTyping = event.target.matches("input, textarea");
  const undo = () => draft.settled().then(() => (event.shiftKey ? draft.redo() : draft.undo()));
  const action = { s: () => save(draft), z: !isTyping && undo }[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  reporting(action);
}
