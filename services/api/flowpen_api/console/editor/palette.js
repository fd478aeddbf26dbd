// The dialog that finds a component to add.

import { lookOf } from "../canvas/looks.js";
import { api } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { t, translatedName } from "../lib/i18n.js";
import { dialog } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";

const MOST_USED = [
  "chat_input",
  "model",
  "reply",
  "agent",
  "router",
  "retrieve",
  "text",
  "python",
  "map",
];

/** Resolves to the chosen type. Enter takes the best match. */
export async function chooseComponent(format) {
  const components = await api.get("/components", { query: { format } });
  const list = h(".palette");
  const search = h("input", {
    type: "search",
    autofocus: true,
    placeholder: t("Search components"),
    "aria-label": t("Search components"),
    oninput: show,
    onkeydown: (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      list.querySelector("button")?.click();
    },
  });

  function entry(component) {
    const look = lookOf(component);
    return h(
      "button",
      { type: "button", title: component.description, onclick: () => opened.close(component.type) },
      h("span.item-icon", { class: look.tone }, icon(look.icon)),
      h(
        ".grow",
        h("strong.clip", translatedName(component.title)),
        h("small.clip", component.description.replaceAll("`", "")),
      ),
    );
  }

  function show() {
    const words = search.value.trim().toLowerCase();
    const ranked = components
      .map((each) => [rankOf(each, words), each])
      .filter(([rank]) => rank < Infinity);
    const found = ranked.sort(([a], [b]) => a - b).map(([, each]) => entry(each));
    fill(list, found.length ? found : h("p.muted", t("No component matches. Try another word.")));
  }

  show();
  const opened = dialog({ title: t("Add node"), wide: true }, search, list);
  return opened.closed;
}

function rankOf({ type, title, description }, words) {
  if (!words) return MOST_USED.includes(type) ? MOST_USED.indexOf(type) : MOST_USED.length;
  const name = title.toLowerCase();
  const tests = [
    name === words,
    name.startsWith(words),
    `${name} ${type} ${translatedName(title)}`.includes(words),
    description.toLowerCase().includes(words),
  ];
  return tests.includes(true) ? tests.indexOf(true) : Infinity;
}
