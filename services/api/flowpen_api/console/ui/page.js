// A page's frame, and the small parts that pages are made of.

import { h } from "../lib/dom.js";
import { formatAgo, formatMoment } from "../lib/format.js";
import { copyButton } from "./button.js";
import { icon } from "./icons.js";

/** `back` is `{ href, label }`. */
export function page({ title, hint, actions, back }, ...content) {
  return h(
    ".page",
    back && h("a.back", { href: back.href }, icon("back"), back.label),
    h("header.heading", h(".grow", h("h1", title), hint && h("p.muted", hint)), h(".row", actions)),
    content,
  );
}

export function section({ title, hint, actions }, ...content) {
  return h(
    "section.stack",
    h("header.heading", h(".grow", h("h2", title), hint && h("p.muted", hint)), h(".row", actions)),
    content,
  );
}

/** `tone` is "neutral", "info", "success", "warning" or "danger". */
export function badge(label, tone = "neutral") {
  return h("span.badge", { class: tone }, label);
}

export function timeAgo(moment) {
  if (!moment) return "—";
  return h("time", { datetime: moment, title: formatMoment(moment) }, formatAgo(moment));
}

/** Pairs of a label and a value. Those with no value are left out. */
export function facts(pairs) {
  const given = pairs.filter((pair) => pair && pair[1] != null && pair[1] !== "");
  return h(
    "dl.facts",
    given.map(([label, value]) => h("div", h("dt", label), h("dd", value))),
  );
}

/** Text to read or copy. Anything else is shown as JSON. */
export function codeBlock(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  return h(".code-block", h("pre", { tabindex: 0 }, text), copyButton(text));
}
