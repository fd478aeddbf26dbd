// The links to the pages that this person's role can open.

import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { can } from "../lib/session.js";
import { groups, routes } from "../routes.js";
import { icon } from "../ui/icons.js";
import { accountMenu } from "./account.js";

export function sidebar(path) {
  const skip = () => document.querySelector("main").focus();
  return [
    h("button.skip", { onclick: skip }, t("Skip to the page")),
    h("a.brand", { href: "#/", "aria-label": "Flowpen" }, logo(), h("span", "Flowpen")),
    h(
      "nav",
      { "aria-label": t("Pages") },
      Object.keys(groups).map((name) => group(name, path)),
    ),
    accountMenu(),
  ];
}

export function logo() {
  return h("img.logo", { src: "/console/logo.svg", alt: "" });
}

function group(name, path) {
  const members = routes.filter((route) => route.nav?.group === name && can(route.role));
  if (!members.length) return null;
  const heading = groups[name]();
  return h(
    ".nav-group",
    heading && h(".nav-heading", heading),
    members.map((route) => link(route, path)),
  );
}

function link({ path: target, nav }, path) {
  const isCurrent = `${path}/`.startsWith(`${target}/`);
  return h(
    "a.nav-link",
    { href: `#${target}`, title: nav.label(), "aria-current": isCurrent ? "page" : null },
    icon(nav.icon),
    h("span", nav.label()),
  );
}
