// A flow's page for a runner, who may try it but not look inside.

import { ApiError, api } from "../lib/api.js";
import { h, useStyles } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { icon } from "../ui/icons.js";
import { playground } from "./playground.js";

const STYLES = ["../flows/workspace.css", "./playground.css", "../runs/runs.css"];

export default async function playgroundPage({ params, signal }) {
  const styles = STYLES.map((sheet) => useStyles(import.meta.resolve(sheet)));
  const [flows] = await Promise.all([api.get("/flows/"), ...styles]);
  const flow = flows.find(({ id, endpoint_name }) => [id, endpoint_name].includes(params.id));
  if (!flow) throw new ApiError(404, t("There is no such flow."));
  const chat = playground(flow.id, {
    signal,
    beforeRun: () => true,
    onProgress() {},
    titleOf() {},
  });
  chat.follow(flow.version);
  return h(
    ".playground-page",
    h(
      "header.toolbar",
      h("a.button.quiet.square", { href: "#/flows", "aria-label": t("All flows") }, icon("back")),
      h("h1.clip.grow", flow.name),
      h("a.button", { href: `#/runs?flow=${flow.id}` }, t("Run history")),
    ),
    chat.element,
  );
}
