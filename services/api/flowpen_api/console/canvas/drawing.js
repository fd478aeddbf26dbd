// Keeps the cards and wires of a view on a layer.

import { fill, h, svg } from "../lib/dom.js";
import { formatDuration } from "../lib/format.js";
import { icon } from "../ui/icons.js";
import { automaticBoxes, childrenOf, isCrowded, storedBoxes, wrapBodies } from "./boxes.js";
import { card } from "./card.js";
import { line, pathOf, wiresOf } from "./wires.js";

const STATE_ICONS = { succeeded: "check", failed: "close", paused: "pause", cancelled: "stop" };

export class Drawing {
  boxes = new Map();
  /** Whether the nodes are where the file has them. */
  isPinned = false;
  #unusedPlaces = "";
  #cards = new Map();
  #wires = [];
  #lines = svg("svg.wires");
  #loose = svg("path.wire.loose");
  #nodes = h("div");
  layer = h(".layer", this.#lines, this.#nodes);

  show(view) {
    const stored = storedBoxes(view);
    const places = JSON.stringify(view.nodes.map((node) => node.position));
    // An arrangement that is in use stays, however its author stacks it, unless that is undone.
    const isKept = this.isPinned && places !== this.#unusedPlaces;
    this.isPinned = Boolean(stored) && (isKept || !isCrowded(view, stored));
    if (!this.isPinned) this.#unusedPlaces = places;
    this.view = view;
    this.boxes = this.isPinned ? stored : automaticBoxes(view);
    const focused = document.activeElement?.dataset.node;
    const problems = Map.groupBy(view.problems, (problem) => problem.node);
    this.layer.dataset.format = view.format;
    const draw = (node) => [node.id, card(view, node, problems.get(node.id) ?? [])];
    this.#cards = new Map(this.#inReadingOrder().map(draw));
    this.#wires = wiresOf(view).map((wire) => ({
      ...wire,
      path: svg("path.wire", { "data-kind": wire.kind }),
    }));
    fill(this.#nodes, [...this.#cards.values()]);
    fill(
      this.#lines,
      this.#wires.map((wire) => wire.path),
      this.#loose,
    );
    this.#place();
    this.#cards.get(focused)?.focus();
  }

  /** Moves a node with its body. */
  shift(id, dx, dy) {
    const children = childrenOf(this.view);
    const move = (each) => {
      this.boxes.get(each).x += dx;
      this.boxes.get(each).y += dy;
      for (const child of children.get(each) ?? []) move(child.id);
    };
    move(id);
    wrapBodies(this.view, this.boxes);
    this.isPinned = true;
    this.#place();
  }

  select(id) {
    for (const [each, element] of this.#cards) element.ariaPressed = each === id;
    for (const { path, source, target } of this.#wires) {
      path.classList.toggle("near", source === id || target === id);
    }
  }

  /** The wire that is being dragged. */
  showLoose(start, end) {
    this.#loose.setAttribute("d", start ? line(start, end) : "");
  }

  showRun(record) {
    for (const [id, element] of this.#cards) {
      const step = record?.latest.get(id);
      const state = step?.status ?? "";
      if ((element.dataset.state ?? "") === state && state !== "succeeded") continue;
      element.dataset.state = state;
      const mark = STATE_ICONS[state]
        ? icon(STATE_ICONS[state])
        : state === "running" && h(".spinner");
      fill(
        element.querySelector(".node-state"),
        mark,
        state === "succeeded" && formatDuration(step.elapsed_ms),
      );
    }
    const hasRun = (id) => ![undefined, "skipped"].includes(record?.latest.get(id)?.status);
    for (const { path, source, target } of this.#wires) {
      path.classList.toggle("taken", hasRun(source) && hasRun(target));
    }
  }

  /** Tab then goes from left to right, and a frame lies beneath its body. */
  #inReadingOrder() {
    const children = childrenOf(this.view);
    const byPlace = (a, b) => {
      const [first, second] = [this.boxes.get(a.id), this.boxes.get(b.id)];
      return first.x - second.x || first.y - second.y;
    };
    const within = (parent) =>
      (children.get(parent) ?? []).sort(byPlace).flatMap((node) => [node, ...within(node.id)]);
    return within(null);
  }

  #place() {
    for (const [id, { style }] of this.#cards) {
      const { x, y, width, height } = this.boxes.get(id);
      Object.assign(style, {
        left: `${x}px`,
        top: `${y}px`,
        width: `${width}px`,
        height: `${height}px`,
      });
    }
    const obstacles = [...this.boxes.values()];
    for (const wire of this.#wires)
      wire.path.setAttribute("d", pathOf(wire, this.boxes, obstacles));
  }
}
