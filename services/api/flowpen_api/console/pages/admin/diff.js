// Compares two texts, line by line.

// Past this, what lies between the first and the last change is shown as all replaced.
const MOST_PAIRS = 4_000_000;

/** A lone carriage return ends a line, and so a comment, for Python too. */
export const linesOf = (text) => text.replace(/\r?\n$/, "").split(/\r\n|\r|\n/);

/** Each line as `{ kind: "same" | "removed" | "added", before, after, text }`, with its numbers. */
export function compare(old, now) {
  const shorter = Math.min(old.length, now.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === now[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === now.at(-1 - tail)) tail++;
  const middle = (lines) => lines.slice(head, lines.length - tail);
  const kinds = [same(head), steps(middle(old), middle(now)), same(tail)].flat();
  let [before, after] = [0, 0];
  return kinds.map((kind) => ({
    kind,
    text: kind === "removed" ? old[before] : now[after],
    before: kind === "added" ? null : ++before,
    after: kind === "removed" ? null : ++after,
  }));
}

const same = (count) => Array(count).fill("same");

/** The way from one to the other that keeps the most lines. */
function steps(old, now) {
  const kept = old.length * now.length <= MOST_PAIRS && mostKept(old, now);
  const found = [];
  let [i, j] = [0, 0];
  while (kept && i < old.length && j < now.length) {
    const kind =
      old[i] === now[j] ? "same" : kept[i + 1][j] >= kept[i][j + 1] ? "removed" : "added";
    found.push(kind);
    if (kind !== "added") i++;
    if (kind !== "removed") j++;
  }
  return found.concat(Array(old.length - i).fill("removed"), Array(now.length - j).fill("added"));
}

/** At `[i][j]`, how many lines `old` from `i` on and `now` from `j` on can keep. */
function mostKept(old, now) {
  const kept = Array.from({ length: old.length + 1 }, () => new Uint16Array(now.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      kept[i][j] =
        old[i] === now[j] ? kept[i + 1][j + 1] + 1 : Math.max(kept[i + 1][j], kept[i][j + 1]);
    }
  }
  return kept;
}
