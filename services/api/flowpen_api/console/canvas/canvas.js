// The canvas: a draft's drawing, the ways to move about it, and its buttons.

import { fill, h, uniqueId } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { button, iconButton } from "../ui/button.js";
import { emptyState } from "../ui/states.js";
import { reporting } from "../ui/toast.js";
import { asPosition, automaticBoxes, extentOf, freeBox } from "./boxes.js";
import { Drawing } from "./drawing.js";
import { listen } from "./gestures.js";
import { createMinimap } from "./minimap.js";
import { createViewport } from "./viewport.js";

export function createCanvas(draft, { edits, onSelect, signal }) {
  const drawing = new Drawing();
  const surface = h(
    ".surface",
    { tabindex: 0, role: "group", "aria-label": t("Canvas") },
    drawing.layer,
  );
  const viewport = createViewport(surface, drawing.layer, () => minimap.follow());
  const minimap = createMinimap(drawing, viewport);
  const names = h("datalist", { id: uniqueId() });
  const empty = h(".canvas-empty", emptyCanvas(draft, edits));
  let selected = null;
  let run = null;

  const extent = () => extentOf([...drawing.boxes.values()]);
  const fit = () => drawing.boxes.size && viewport.fit(extent());
  const reveal = (id) => drawing.boxes.has(id) && viewport.reveal(drawing.boxes.get(id));

  function draw() {
    const wasWhole = !drawing.boxes.size || viewport.shows(extent());
    drawing.show(draft.view);
    minimap.draw();
    drawing.select(selected);
    drawing.showRun(run);
    fill(
      names,
      draft.view.nodes.map(({ id, title }) => h("option", { value: id }, title)),
    );
    empty.hidden = drawing.boxes.size > 0;
    if (wasWhole && !drawing.isPinned && surface.isConnected) fit();
  }

  /** Stores where the nodes are, for those that the file has elsewhere. */
  function pin(boxes) {
    const moves = draft.view.nodes
      .map(({ id, position }) => ({
        node: id,
        was: position,
        position: asPosition(draft.view, boxes.get(id)),
      }))
      .filter(({ was, position }) => !was || Math.hypot(was.x - position.x, was.y - position.y) > 1)
      .map(({ node, position }) => ({ op: "move", node, position }));
    return moves.length ? draft.apply(moves) : Promise.resolve();
  }

  async function tidy() {
    if (drawing.isPinned) await pin(automaticBoxes(draft.view));
    fit();
  }

  /** Where a new node goes. While the layout is automatic, it needs no place. */
  function freePosition(parent = null) {
    if (!drawing.isPinned) return undefined;
    const near = { parent, beside: selected, sight: viewport.sight() };
    return asPosition(draft.view, freeBox(draft.view, drawing.boxes, near));
  }

  function find({ target }) {
    const words = target.value.trim().toLowerCase();
    const { nodes } = draft.view;
    const found =
      draft.node(target.value) ??
      nodes.find((node) => `${node.title} ${node.id}`.toLowerCase().includes(words));
    if (!words || !found) return;
    onSelect(found.id);
    reveal(found.id);
  }

  const on = {
    select: onSelect,
    fit,
    canMove: () => draft.takes("move"),
    moved: () =>
      reporting(() =>
        pin(drawing.boxes).catch((error) => {
          draw();
          throw error;
        }),
      ),
    connect: (ends) => draft.takes("connect") && reporting(edits.connect, ends),
    remove: (id) => draft.takes("remove") && reporting(edits.remove, id),
  };
  listen(surface, { viewport, drawing, on });
  draft.addEventListener("change", draw);
  draw();
  let size = null;
  const sizes = new ResizeObserver(([{ contentRect }]) => {
    const before = size;
    size = contentRect;
    if (before) {
      // The middle stays the middle, as when the drawer opens.
      viewport.panBy((size.width - before.width) / 2, (size.height - before.height) / 2);
      if (size.height < before.height) reveal(selected);
      return;
    }
    const [first] = [...drawing.boxes.values()].sort((a, b) => a.x - b.x);
    if (first) viewport.open(extent(), first);
  });
  sizes.observe(surface);
  signal.addEventListener("abort", () => sizes.disconnect());

  const element = h(
    ".canvas",
    h(
      ".canvas-tools.top",
      draft.takes("add") && button(t("Add node"), () => edits.add(), { icon: "plus" }),
      h("input", {
        type: "search",
        list: names.id,
        placeholder: t("Find a node"),
        "aria-label": t("Find a node"),
        onchange: find,
      }),
      names,
    ),
    surface,
    minimap.element,
    empty,
    h(
      ".canvas-tools.bottom",
      iconButton("minus", t("Zoom out"), () => viewport.zoomBy(0.8)),
      iconButton("plus", t("Zoom in"), () => viewport.zoomBy(1.25)),
      iconButton("fit", t("Show the whole flow"), fit),
      draft.takes("move") && iconButton("layout", t("Tidy the layout"), tidy),
    ),
  );
  return {
    element,
    reveal,
    freePosition,
    select(id) {
      selected = id;
      drawing.select(id);
    },
    showRun(record) {
      run = record;
      drawing.showRun(record);
    },
  };
}

function emptyCanvas(draft, edits) {
  return emptyState({
    icon: "flow",
    title: t("An empty canvas"),
    hint: t("Most flows begin with a chat input, and end with a reply."),
    action:
      draft.takes("add") && button(t("Add the first node"), () => edits.add(), { kind: "primary" }),
  });
}
