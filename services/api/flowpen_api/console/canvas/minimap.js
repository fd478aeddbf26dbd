// The whole flow in small, with the part that is in sight. It shows only while that is not all.

import { fill, svg } from "../lib/dom.js";
import { extentOf } from "./boxes.js";
import { lookOf } from "./looks.js";

const MARGIN = 60;

export function createMinimap(drawing, viewport) {
  const nodes = svg("g");
  const sight = svg("rect.minimap-sight");
  const attributes = { "aria-hidden": true, onpointerdown: grab, onpointermove: drag };
  const element = svg("svg.minimap", attributes, nodes, sight);
  let extent = null;

  function draw() {
    const shape = (node) =>
      svg("rect", { ...drawing.boxes.get(node.id), class: lookOf(node).tone });
    fill(nodes, drawing.view.nodes.filter((node) => !node.has_body).map(shape));
    extent = drawing.boxes.size ? extentOf([...drawing.boxes.values()]) : null;
    if (extent) {
      const { x, y, width, height } = extent;
      const around = [x - MARGIN, y - MARGIN, width + 2 * MARGIN, height + 2 * MARGIN];
      element.setAttribute("viewBox", around.join(" "));
    }
    follow();
  }

  function follow() {
    element.classList.toggle("needed", extent !== null && !viewport.shows(extent));
    for (const [name, value] of Object.entries(viewport.sight())) sight.setAttribute(name, value);
  }

  function grab(event) {
    element.setPointerCapture(event.pointerId);
    drag(event);
  }

  function drag({ pointerId, clientX, clientY }) {
    if (!element.hasPointerCapture(pointerId)) return;
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(
      element.getScreenCTM().inverse(),
    );
    viewport.centre({ x, y, width: 0, height: 0 });
  }

  return { element, draw, follow };
}
