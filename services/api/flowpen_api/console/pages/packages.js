// The packages that the tenant's custom code can import, and how their installation goes.

import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { asSentence, formatBytes } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { can } from "../lib/session.js";
import { button } from "../ui/button.js";
import { menu } from "../ui/menu.js";
import { badge, codeBlock, facts, page, timeAgo } from "../ui/page.js";
import { emptyState, notice } from "../ui/states.js";
import { deletion, edit } from "./shared/actions.js";
import { forAdmins, live } from "./shared/parts.js";
import { text } from "./shared/schema.js";

const LOG_LINES_WHILE_INSTALLING = 8;

export default async function packagesPage({ signal }) {
  const removal = deletion(t("the packages"), t("Code that imports them will not run."), () =>
    api.delete("/packages"),
  );
  return page(
    {
      title: t("Packages"),
      hint: t("Python packages for your custom code. They are installed in your sandbox alone."),
      actions: can("admin") && [
        button(t("Edit the list"), editList, { kind: "primary", icon: "edit" }),
        menu([removal]),
      ],
    },
    await live({
      signal,
      load: () => api.get("/packages"),
      isMoving: (all) => all.some(({ status }) => status === "installing"),
      draw: (all) => (all.length ? all.toReversed().map(environmentCard) : nothingYet()),
    }),
  );
}

function nothingYet() {
  const hint = forAdmins(t("If a flow's code imports something more, add it to the list."));
  return h(".card", emptyState({ icon: "package", title: t("Only the standard libraries"), hint }));
}

function environmentCard(environment) {
  const { plugin, status, error, log, requirements, programs, installed } = environment;
  const [label, tone, title] = {
    installing: [t("Installing"), "info", t("The new list")],
    ready: [t("Ready"), "success", t("The list in force")],
    failed: [t("Failed"), "danger", t("The new list")],
  }[status];
  const lines = [...requirements, ...programs].map((line) => line.split(" --hash")[0]);
  return h(
    "section.card.stack",
    h(".row", h("h2", plugin ? t("Plugin {plugin}", { plugin }) : title), badge(label, tone)),
    error && notice("danger", h("span.lines", asSentence(error.message))),
    error && h("p.muted", t("Nothing has changed for your flows. Correct the list and try again.")),
    chips(lines),
    facts([
      [t("Changed"), timeAgo(environment.created_at)],
      ["Python", environment.python],
      [t("Size"), environment.unpacked_bytes && formatBytes(environment.unpacked_bytes)],
    ]),
    installed && h("details", h("summary", t("Installed versions")), chips(installed)),
    status === "installing"
      ? [
          h("progress", { "aria-label": label }),
          log.length > 0 && codeBlock(log.slice(-LOG_LINES_WHILE_INSTALLING).join("\n")),
        ]
      : log.length > 0 && h("details", h("summary", t("Log")), codeBlock(log.join("\n"))),
  );
}

const chips = (lines) =>
  h(
    ".row.wrap",
    lines.map((line) => h("code.chip", line)),
  );

async function editList() {
  const newest = (await api.get("/packages")).findLast(({ plugin }) => !plugin);
  await edit({
    title: t("Edit the list"),
    hint: t("The list in force serves your flows until the new one is ready."),
    properties: {
      requirements: text(t("Requirements"), {
        format: "code",
        "x-placeholder": "pillow>=11\nsympy",
        description: t("What code can import, one a line, as in `requirements.txt`."),
      }),
      programs: text(t("Programs"), {
        format: "code",
        "x-placeholder": "mcp-server-time",
        description: t("Packages that are only run as commands, such as MCP servers."),
      }),
    },
    values: {
      requirements: newest?.requirements.join("\n"),
      programs: newest?.programs.join("\n"),
    },
    label: t("Install"),
    submit: (lists) => api.put("/packages", { requirements: "", ...lists }),
  });
}
