// Lays a directed graph out from left to right, in columns.

const COLUMN_GAP = 64;
const ROW_GAP = 28;
const SWEEPS = 8;

/**
 * `sizes` maps each id to `{ width, height }`, and `links` are `[source, target]`. Gives each id's
 * `{ x, y }`. Parts that are not connected lie one below the other.
 */
export function arrange(sizes, links) {
  const points = new Map(
    [...sizes].map(([id, size]) => [id, { id, ...size, before: [], after: [] }]),
  );
  for (const [source, target] of links) {
    points.get(source).after.push(points.get(target));
    points.get(target).before.push(points.get(source));
  }
  let top = 0;
  for (const part of partsOf([...points.values()])) {
    place(columnsOf(part));
    const shift = top - Math.min(...part.map((point) => point.y));
    for (const point of part) point.y += shift;
    top = Math.max(...part.map((point) => point.y + point.height)) + 2 * ROW_GAP;
  }
  return points;
}

function partsOf(points) {
  const seen = new Set();
  const parts = [];
  for (const first of points) {
    if (seen.has(first)) continue;
    const part = new Set([first]);
    for (const point of part) {
      seen.add(point);
      for (const other of [...point.before, ...point.after]) part.add(other);
    }
    parts.push([...part]);
  }
  return parts.sort((a, b) => b.length - a.length);
}

/** An order in which only the edges that close a cycle lead backwards. */
function inOrder(part) {
  const seen = new Set();
  const finished = [];
  const visit = (point) => {
    if (seen.has(point)) return;
    seen.add(point);
    point.after.toReversed().forEach(visit);
    finished.push(point);
  };
  part.filter((point) => !point.before.length).forEach(visit);
  part.forEach(visit);
  return finished.reverse();
}

function columnsOf(part) {
  const order = inOrder(part);
  for (const point of order) {
    point.column = Math.max(-1, ...point.before.map((other) => other.column ?? -1)) + 1;
  }
  // What only feeds later nodes moves up beside them.
  for (const point of order.toReversed()) {
    const later = point.after.map((other) => other.column).filter((at) => at > point.column);
    if (later.length > point.before.length) point.column = Math.min(...later) - 1;
  }
  return Object.values(Object.groupBy(order, (point) => point.column));
}

function place(columns) {
  let x = 0;
  for (const column of columns) {
    for (const point of column) Object.assign(point, { x, y: 0 });
    spread(column, () => 0);
    x += Math.max(...column.map((point) => point.width)) + COLUMN_GAP;
  }
  for (let sweep = 0; sweep <= SWEEPS; sweep++) {
    const side = sweep % 2 ? "after" : "before";
    for (const column of sweep % 2 ? columns.toReversed() : columns) {
      spread(column, (point) => levelWith(point[side]) ?? point.y);
    }
  }
}

function levelWith(neighbours) {
  if (!neighbours.length) return null;
  return neighbours.reduce((sum, point) => sum + point.y, 0) / neighbours.length;
}

/** Puts each point as near to where it wants to be as it can get without touching another. */
function spread(column, wish) {
  const wanted = new Map(column.map((point) => [point, wish(point)]));
  column.sort((a, b) => wanted.get(a) - wanted.get(b));
  const stacks = [];
  for (const point of column) {
    let stack = { points: [point], y: wanted.get(point), height: point.height + ROW_GAP };
    while (stacks.length && stacks.at(-1).y + stacks.at(-1).height > stack.y) {
      stack = joined(stacks.pop(), stack);
    }
    stacks.push(stack);
  }
  for (let { points, y } of stacks) {
    for (const point of points) {
      point.y = Math.round(y);
      y += point.height + ROW_GAP;
    }
  }
}

function joined(upper, lower) {
  const points = [...upper.points, ...lower.points];
  const sum = upper.y * upper.points.length + (lower.y - upper.height) * lower.points.length;
  return { points, y: sum / points.length, height: upper.height + lower.height };
}
