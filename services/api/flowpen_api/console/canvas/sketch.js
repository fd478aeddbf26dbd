// A small picture of a flow's graph.

import { svg } from "../lib/dom.js";
import { automaticBoxes, extentOf } from "./boxes.js";
import { lookOf } from "./looks.js";
import { pathOf, wiresOf } from "./wires.js";

// Else a flow of two nodes would fill the picture.
const LEAST_WIDTH = 900;

export function sketch(view) {
  if (!view.nodes.length) return null;
  const boxes = automaticBoxes(view);
  const { x, y, width, height } = extentOf([...boxes.values()]);
  const margin = Math.max(20, (LEAST_WIDTH - width) / 2);
  const cards = view.nodes.filter((node) => !node.has_body).map((node) => boxes.get(node.id));
  const shape = (node) => {
    const kind = `${lookOf(node).tone} ${node.has_body ? "body" : ""}`;
    return svg("rect.sketch-node", { ...boxes.get(node.id), rx: 16, class: kind });
  };
  return svg(
    "svg.sketch",
    {
      viewBox: `${x - margin} ${y - 20} ${width + 2 * margin} ${height + 40}`,
      "aria-hidden": true,
    },
    wiresOf(view).map((wire) => svg("path.sketch-edge", { d: pathOf(wire, boxes, cards) })),
    view.nodes.map(shape),
  );
}
