// A table of records.

import { h } from "../lib/dom.js";

/**
 * A column is `{ title, cell: (row) => content, kind }`, where `kind` may be "number" or "actions".
 * `empty` is shown in place of no rows. With `href: (row) => address`, a row leads there.
 */
export function table(columns, rows, { empty, href } = {}) {
  if (!rows.length && empty) return h(".card", empty);
  const shown = columns.filter(Boolean);
  const heads = shown.map(({ title, kind }) => h("th", { scope: "col", class: kind }, title));
  const lines = rows.map((row) => line(shown, row, href?.(row)));
  return h(".table", h("table", h("thead", h("tr", heads)), h("tbody", lines)));
}

function line(columns, row, href) {
  const cells = columns.map(({ cell, kind }, index) => {
    const content = index === 0 && href ? h("a.row-link", { href }, cell(row)) : cell(row);
    return h("td", { class: kind }, content);
  });
  const follow = ({ target }) => {
    const isPlain = !target.closest("a, button, input, select, label, [popover]");
    if (isPlain && getSelection().isCollapsed) location.assign(href);
  };
  return h("tr", href ? { class: "leads", onclick: follow } : {}, cells);
}
