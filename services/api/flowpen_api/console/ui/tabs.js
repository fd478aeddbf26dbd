// A row of tabs. The arrow keys move between them.

import { h } from "../lib/dom.js";

/** `labels` maps each tab's name to its label. The row's `select(name)` changes it from outside. */
export function tabs(labels, current, onChange) {
  const names = Object.keys(labels).filter((name) => labels[name]);
  const buttons = names.map((name) =>
    h("button", { type: "button", role: "tab", onclick: () => row.select(name) }, labels[name]),
  );
  const row = h(".tabs", { role: "tablist", onkeydown: step }, buttons);
  row.select = (name) => {
    mark(name);
    onChange(name);
  };

  function mark(name) {
    current = name;
    buttons.forEach((button, index) => {
      button.ariaSelected = names[index] === name;
      button.tabIndex = names[index] === name ? 0 : -1;
    });
  }

  function step({ key }) {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!by) return;
    const index = (names.indexOf(current) + by + names.length) % names.length;
    buttons[index].focus();
    row.select(names[index]);
  }

  mark(current);
  return row;
}
