// Where each node is drawn: as its file has it, or laid out anew. A box is `{ x, y, width, height }`.

import { arrange } from "./layers.js";

const WIDTH = 196;
export const HEAD = 54;
export const ROW = 24;
const PADDING = 26;

// Langflow's own cards show whole forms, so its files leave far more room than these need.
const SCALES = { langflow: { x: 0.7, y: 0.36 } };
const scaleOf = (view) => SCALES[view.format] ?? { x: 1, y: 1 };

export const branchesOf = (node) =>
  node.has_body ? [] : node.outputs.filter((each) => each.branch);

export const childrenOf = (view) => Map.groupBy(view.nodes, (node) => node.parent);

export function asPosition(view, { x, y }) {
  const scale = scaleOf(view);
  return { x: Math.round(x / scale.x), y: Math.round(y / scale.y) };
}

/** The file's own arrangement, or null if it leaves a node out. */
export function storedBoxes(view) {
  if (!view.nodes.length || view.nodes.some((node) => !node.position)) return null;
  const scale = scaleOf(view);
  const corner = ({ x, y }) => ({ x: x * scale.x, y: y * scale.y });
  const boxes = new Map(
    view.nodes.map((node) => [node.id, { ...corner(node.position), ...sizeOf(node) }]),
  );
  return wrapBodies(view, boxes);
}

/** Whether a file that was drawn for another tool's cards would put one of these on another. */
export function isCrowded(view, boxes) {
  if (view.format === "flowpen") return false;
  const covers = (a, b) => a !== b && touch(boxes.get(a.id), boxes.get(b.id));
  return [...childrenOf(view).values()].some((nodes) =>
    nodes.some((a) => nodes.some((b) => covers(a, b))),
  );
}

export function automaticBoxes(view) {
  const children = childrenOf(view);
  const parents = new Map(view.nodes.map((node) => [node.id, node.parent]));

  /** The boxes of all that lies in a body, measured from its corner. */
  function layOut(parent) {
    const nodes = children.get(parent) ?? [];
    const bodies = new Map(nodes.map((node) => [node.id, layOut(node.id)]));
    const sizeWithBody = (node) =>
      bodies.get(node.id).size ? around([...bodies.get(node.id).values()]) : sizeOf(node);
    const sizes = new Map(nodes.map((node) => [node.id, sizeWithBody(node)]));
    const member = (id) =>
      id == null || parents.get(id) === parent ? id : member(parents.get(id));
    const links = view.edges
      .filter((edge) => nodes.length && edge.kind !== "return")
      .map((edge) => [member(edge.source), member(edge.target)])
      .filter(([source, target]) => source != null && target != null && source !== target);
    const boxes = new Map();
    for (const [id, { x, y, width, height }] of arrange(sizes, links)) {
      boxes.set(id, { x, y, width, height });
      for (const [inner, box] of bodies.get(id)) {
        boxes.set(inner, { ...box, x: box.x + x + PADDING, y: box.y + y + HEAD + PADDING / 2 });
      }
    }
    return boxes;
  }

  return layOut(null);
}

/** Fits each loop's box around its body. */
export function wrapBodies(view, boxes) {
  const children = childrenOf(view);
  const wrap = ({ id }) => {
    if (children.has(id)) boxes.set(id, around(children.get(id).map(wrap)));
    return boxes.get(id);
  };
  children.get(null)?.forEach(wrap);
  return boxes;
}

/** Room for a new node: in its loop, or after the node `beside` it, or else in `sight`. */
export function freeBox(view, boxes, { parent, beside, sight }) {
  const [owner, before] = [boxes.get(parent), boxes.get(beside)];
  let corner = { x: sight.x + (sight.width - WIDTH) / 2, y: sight.y + sight.height / 2 };
  if (owner) corner = { x: owner.x + PADDING, y: owner.y + HEAD + PADDING / 2 };
  else if (before) corner = { x: before.x + before.width + 2 * PADDING, y: before.y };
  const box = { ...corner, width: WIDTH, height: HEAD + PADDING };
  const others = (childrenOf(view).get(parent) ?? []).map((node) => boxes.get(node.id));
  while (others.some((other) => touch(box, other))) box.y += HEAD + PADDING;
  return box;
}

export function extentOf(boxes) {
  const x = Math.min(...boxes.map((box) => box.x));
  const y = Math.min(...boxes.map((box) => box.y));
  const width = Math.max(...boxes.map((box) => box.x + box.width)) - x;
  return { x, y, width, height: Math.max(...boxes.map((box) => box.y + box.height)) - y };
}

export function touch(a, b) {
  return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}

function sizeOf(node) {
  if (node.has_body) return { width: WIDTH + 2 * PADDING, height: HEAD + 2 * PADDING };
  const rows = branchesOf(node).length;
  return { width: WIDTH, height: HEAD + (rows && rows * ROW + 6) };
}

function around(boxes) {
  const { x, y, width, height } = extentOf(boxes);
  const top = HEAD + PADDING / 2;
  return { x: x - PADDING, y: y - top, width: width + 2 * PADDING, height: height + top + PADDING };
}
