// Line drawings on a grid of 24, each one path.

import { svg } from "../lib/dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const box = (x, y, w, h) =>
  `M${x + 2} ${y}h${w - 4}q2 0 2 2v${h - 4}q0 2-2 2h${4 - w}q-2 0-2-2v${4 - h}q0-2 2-2z`;
const DISC = ring(12, 12, 9);

const PATHS = {
  alert: "M12 4 2.5 20h19zM12 10v4.5M12 17.3v.1",
  attach: "M17 8v8a5 5 0 0 1-10 0V7a3.3 3.3 0 0 1 6.6 0v8.5a1.6 1.6 0 0 1-3.2 0V8",
  back: "M19 12H5m6-6-6 6 6 6",
  book: "M12 6.5C10 5 7 4.5 3.5 5v13.5C7 18 10 18.5 12 20c2-1.5 5-2 8.5-1.5V5C17 4.5 14 5 12 6.5V20",
  branch: "M3 12h6c4 0 3-6 7-6h5m-3-3 3 3-3 3M9 12c4 0 3 6 7 6h5m-3-3 3 3-3 3",
  bug: "M8 9h8v6a4 4 0 0 1-8 0zM9.5 9V7.5a2.5 2.5 0 0 1 5 0V9M4 13.5h4m8 0h4M5 7l3 3m11-3-3 3M5 20l3.5-3M19 20l-3.5-3",
  building: "M5 21V4h10v17m0-11h4v11M3 21h18M8.5 8h3m-3 4h3m-3 4h3",
  chart: "M4 4v16h16M9 16v-5m4.5 5V7M18 16v-3",
  chat: "M6 4.5h12q2.5 0 2.5 2.5v7q0 2.5-2.5 2.5h-7L6.5 20v-3.5Q3.5 16.5 3.5 14V7Q3.5 4.5 6 4.5z",
  check: "m5 12.5 4.5 4.5L19 7.5",
  clock: `${DISC}M12 7v5l3.5 2`,
  close: "M6 6l12 12M18 6 6 18",
  code: "m8 7-5 5 5 5m8-10 5 5-5 5M13.5 5l-3 14",
  copy: `${box(9, 9, 11, 11)}M5.5 15Q4 15 4 13V6q0-2 2-2h7q2 0 2 1.5`,
  database: "M5 6c0-4 14-4 14 0s-14 4-14 0v12c0 4 14 4 14 0V6M5 12c0 4 14 4 14 0",
  down: "m6 9.5 6 6 6-6",
  download: "M12 4v11m-4.5-4.5L12 15l4.5-4.5M4 17v3h16v-3",
  edit: "m4 20 1-4.5L16 4.5 19.5 8l-11 11zM13.5 7l3.5 3.5",
  exit: "M10 4H5v16h5m0-8h10m-4-4 4 4-4 4",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  fit: "M4 9V4h5m6 0h5v5m0 6v5h-5m-6 0H4v-5",
  flow: `${box(3, 4, 7, 7)}${box(14, 13, 7, 7)}M10 7.5h4.5q3 0 3 3V13`,
  folder: "M3 5h6.5l2 3H21v11H3z",
  globe: `${DISC}M3 12h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18`,
  grid:
    box(4, 4, 6.5, 6.5) +
    box(13.5, 4, 6.5, 6.5) +
    box(4, 13.5, 6.5, 6.5) +
    box(13.5, 13.5, 6.5, 6.5),
  info: `${DISC}M12 11v5.5M12 7.7v.1`,
  input: "M14 4h5v16h-5M3 12h11m-4-4 4 4-4 4",
  key: `${ring(8, 15.5, 4.5)}M11.3 12.3 20 4m-3.5 3.5L19.5 10.5`,
  layout: `${box(2, 9, 6, 6)}${box(16, 3, 6, 6)}${box(16, 15, 6, 6)}M8 12h4m4-6h-4v12h4`,
  link: "m9.5 14.5 5-5M11 7l1.5-1.5a4.2 4.2 0 0 1 6 6L17 13m-4 4-1.5 1.5a4.2 4.2 0 0 1-6-6L7 11",
  list: "M9 6h11M9 12h11M9 18h11M4.5 6h.1m-.1 6h.1m-.1 6h.1",
  lock: `${box(5, 10, 14, 11)}M8 10V7a4 4 0 0 1 8 0v3`,
  loop: "M4 11V10q0-4 4-4h12m-3-3 3 3-3 3m3 4v1q0 4-4 4H4m3-3-3 3 3 3",
  minus: "M5 12h14",
  more: ring(5, 12, 0.8) + ring(12, 12, 0.8) + ring(19, 12, 0.8),
  package: "m12 3 8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  pause: "M8.5 5v14m7-14v14",
  people: `${ring(9, 8, 3.5)}M2.5 20c.5-7 12.5-7 13 0M16 4.7c3.5 1 3.5 5.6 0 6.6m2.5 3.7q2.7 1.5 3 5`,
  play: "M7 4.5v15L19.5 12z",
  plus: "M12 5v14M5 12h14",
  refresh: "M19.5 9A8 8 0 1 0 20 13.5M20 4v5h-5",
  right: "m9.5 6 6 6-6 6",
  search: `${ring(11, 11, 7)}m12 5 4.5 4.5`,
  send: "M12 19V5m-6 6 6-6 6 6",
  server: `${box(3, 4, 18, 7)}${box(3, 13, 18, 7)}M7 7.5h.1M7 16.5h.1`,
  settings: `M4 7h9m4 0h3M4 17h3m4 0h9${ring(15, 7, 2)}${ring(9, 17, 2)}`,
  shield: "m12 3 8 3v6c0 4.5-3.5 7.5-8 9-4.5-1.5-8-4.5-8-9V6z",
  spark: "M12 3q1.2 7.8 9 9-7.8 1.2-9 9-1.2-7.8-9-9 7.8-1.2 9-9z",
  stop: box(6, 6, 12, 12),
  text: "M4 6h16M4 12h16M4 18h10",
  tool: "M9 3v5m6-5v5M6 8h12v3a6 6 0 0 1-12 0zm6 9v4",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5m4-5v5",
  undo: "M8 5 4 9l4 4M4 9h10.5a5 5 0 0 1 0 10H10",
  upload: "M12 15V4M7.5 8.5 12 4l4.5 4.5M4 17v3h16v-3",
  variable:
    "M8 4C4 4 8 11 3.5 12 8 13 4 20 8 20m8-16c4 0 0 7 4.5 8-4.5 1-.5 8-4.5 8M10 9.5l4 5m0-5-4 5",
};

export function icon(name) {
  const attributes = { viewBox: "0 0 24 24", "aria-hidden": true };
  return svg("svg.icon", attributes, svg("path", { d: PATHS[name] }));
}
