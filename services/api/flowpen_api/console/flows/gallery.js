// The example flows that come with the server, each with a sketch of its graph.

import { sketch } from "../canvas/sketch.js";
import { api } from "../lib/api.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { t, translatedName } from "../lib/i18n.js";
import { navigate } from "../lib/router.js";
import { whileBusy } from "../ui/button.js";
import { page } from "../ui/page.js";
import { reporting } from "../ui/toast.js";

export default async function gallery({ signal }) {
  const [templates] = await Promise.all([
    api.get("/flows/basic_examples/"),
    useStyles(import.meta.resolve("./flows.css")),
  ]);
  return page(
    { title: t("Templates"), hint: t("Choose one to get a copy that you can change.") },
    h(
      ".cards",
      templates.map((template) => card(template, signal)),
    ),
  );
}

function card(template, signal) {
  const [name, description] = [template.name, template.description].map(translatedName);
  const file = { name, description, data: template.data };
  const picture = h(".template-picture");
  const use = async () => navigate(`/flows/${(await api.post("/flows/", file)).id}`);
  reporting(async () => fill(picture, sketch(await api.post("/flows/graph", file, { signal }))));
  return h(
    "button.card.template",
    { onclick: ({ currentTarget }) => whileBusy(currentTarget, () => reporting(use)) },
    picture,
    h("h2", name),
    h("p.muted", description),
  );
}
