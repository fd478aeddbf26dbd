// A list of actions that opens from a button.

import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { iconButton } from "./button.js";
import { icon } from "./icons.js";
import { reporting } from "./toast.js";

const GAP = 6;

/**
 * An item is `{ label, action, icon, danger, checked }`, or "-" for a line. `items` is a list of
 * them, or a function that gives the list each time the menu opens.
 */
export function menu(items, trigger = iconButton("more", t("More actions"))) {
  trigger.ariaHasPopup = "menu";
  trigger.addEventListener("click", () => {
    open((typeof items === "function" ? items() : items).filter(Boolean), trigger);
  });
  return trigger;
}

function open(items, trigger) {
  const list = h(
    ".menu",
    {
      popover: "auto",
      role: "menu",
      onkeydown: (event) => step(list, event),
      ontoggle: ({ newState }) => newState === "closed" && list.remove(),
    },
    items.map((item) => (item === "-" ? h("hr") : entry(item, () => list.hidePopover()))),
  );
  trigger.after(list);
  list.showPopover();
  place(list, trigger.getBoundingClientRect());
  list.querySelector("button")?.focus();
}

function entry({ label, action, icon: name, danger, checked }, close) {
  const onclick = () => {
    close();
    reporting(action);
  };
  const role = checked === undefined ? "menuitem" : "menuitemradio";
  return h(
    "button",
    { type: "button", role, "aria-checked": checked, class: danger && "danger", onclick },
    name || checked ? icon(name ?? "check") : h("span.icon"),
    h("span.clip", label),
  );
}

function place(list, anchor) {
  const { width, height } = list.getBoundingClientRect();
  const fitsBelow = anchor.bottom + GAP + height < innerHeight;
  const left = anchor.left + width < innerWidth - GAP ? anchor.left : anchor.right - width;
  const top = fitsBelow ? anchor.bottom + GAP : anchor.top - GAP - height;
  list.style.left = `${Math.max(GAP, left)}px`;
  list.style.top = `${Math.max(GAP, top)}px`;
}

function step(list, event) {
  if (event.key === "Tab") list.hidePopover();
  const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!by) return;
  event.preventDefault();
  const buttons = [...list.querySelectorAll("button")];
  buttons.at((buttons.indexOf(document.activeElement) + by) % buttons.length).focus();
}
