// One node on the canvas. A loop's card is the frame around its body.

import { h } from "../lib/dom.js";
import { t, translatedName } from "../lib/i18n.js";
import { icon } from "../ui/icons.js";
import { branchesOf } from "./boxes.js";
import { isCustom, lookOf } from "./looks.js";

export function card(view, node, problems) {
  const canConnect = view.operations.includes("connect");
  const look = lookOf(node);
  const port = (output) =>
    canConnect && h(".port", { "data-output": output, title: t("Drag to connect") });
  const branch = ({ name, title }) =>
    h(".node-branch", h("span.clip", translatedName(title).replace(/^\w+:(?=\S)/, "")), port(name));
  // The other tools make ids up, and their authors never see them.
  const subtitle = view.format === "flowpen" ? node.id : node.type;
  const trouble = problems.map((problem) => problem.message).join("\n");
  return h(
    ".node",
    {
      class: `${look.tone} ${node.has_body ? "body" : ""} ${trouble ? "troubled" : ""}`,
      "data-node": node.id,
      role: "button",
      tabindex: 0,
      "aria-label": `${node.title} (${node.id})`,
    },
    h(
      ".node-head",
      h("span.item-icon", icon(look.icon)),
      h(".node-words", h("strong", translatedName(node.title)), h("small.clip", subtitle)),
      port(""),
    ),
    branchesOf(node).map(branch),
    h(
      ".node-marks",
      isCustom(node) && h("span.node-mark.code-mark", t("custom code")),
      trouble && h("span.node-mark.warning", { title: trouble }, icon("alert")),
      h("span.node-mark.node-state"),
    ),
  );
}
