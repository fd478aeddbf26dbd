// The lines between nodes.

import { branchesOf, HEAD, ROW, touch } from "./boxes.js";

const LANE = 14;
const SAMPLES = [0.15, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85];

/** One wire for all the edges that would be drawn on top of each other. */
export function wiresOf(view) {
  const nodes = new Map(view.nodes.map((node) => [node.id, node]));
  const isWithin = (id, owner) =>
    id != null && (nodes.get(id).parent === owner || isWithin(nodes.get(id).parent, owner));
  const wires = new Map();
  for (const { source, output, target, kind } of view.edges) {
    if (!nodes.has(source) || !nodes.has(target)) continue;
    const row = branchesOf(nodes.get(source)).findIndex((each) => each.name === output);
    const inside = { entersBody: isWithin(target, source), leavesBody: isWithin(source, target) };
    wires.set(JSON.stringify([source, row, target]), { source, target, kind, row, ...inside });
  }
  return [...wires.values()];
}

/** The `d` of a wire's path. It goes round the `obstacles` that lie in its way. */
export function pathOf(wire, boxes, obstacles) {
  const [from, to] = [boxes.get(wire.source), boxes.get(wire.target)];
  const start = {
    x: from.x + from.width,
    y: from.y + (wire.row < 0 ? HEAD / 2 : HEAD + (wire.row + 0.5) * ROW),
  };
  const end = { x: to.x, y: to.y + HEAD / 2 };
  if (wire.entersBody) Object.assign(start, { x: from.x, y: end.y });
  if (wire.leavesBody) Object.assign(end, { x: to.x + to.width, y: start.y });
  if (end.x < start.x - LANE) return backwards(start, end, from, to);

  const spots = SAMPLES.map((share) => spotOn(start, end, share));
  const isBetween = (box) => box.x > start.x + LANE && box.x + box.width < end.x - LANE;
  const hit = obstacles.filter((box) => isBetween(box) && spots.some((spot) => touch(spot, box)));
  return hit.length ? detour(start, end, hit) : line(start, end);
}

export const line = (start, end) => `M${start.x} ${start.y}${curve(start, end)}`;

function curve(start, end) {
  const reach = Math.max(Math.abs(end.x - start.x) / 2, 12);
  return `C${start.x + reach} ${start.y} ${end.x - reach} ${end.y} ${end.x} ${end.y}`;
}

/** A small square on `curve`. */
function spotOn(start, end, share) {
  const across = 1.5 * share * (1 - share) + share ** 3;
  const down = 3 * share ** 2 - 2 * share ** 3;
  const [x, y] = [start.x + (end.x - start.x) * across, start.y + (end.y - start.y) * down];
  return { x: x - 4, y: y - 4, width: 8, height: 8 };
}

function detour(start, end, boxes) {
  const above = Math.min(...boxes.map((box) => box.y)) - LANE;
  const below = Math.max(...boxes.map((box) => box.y + box.height)) + LANE;
  const middle = (start.y + end.y) / 2;
  const y = middle - above < below - middle ? above : below;
  const left = Math.min(...boxes.map((box) => box.x));
  const right = Math.max(...boxes.map((box) => box.x + box.width));
  return `${line(start, { x: left, y })}H${right}${curve({ x: right, y }, end)}`;
}

function backwards(start, end, from, to) {
  const [upper, lower] = from.y < to.y ? [from, to] : [to, from];
  const gap = lower.y - upper.y - upper.height;
  const y =
    gap > LANE ? lower.y - gap / 2 : Math.max(from.y + from.height, to.y + to.height) + LANE;
  const turn = 2.5 * LANE;
  return (
    `M${start.x} ${start.y}C${start.x + turn} ${start.y} ${start.x + turn} ${y} ${start.x} ${y}` +
    `H${end.x}C${end.x - turn} ${y} ${end.x - turn} ${end.y} ${end.x} ${end.y}`
  );
}
