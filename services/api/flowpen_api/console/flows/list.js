// The tenant's flows. Files can be dropped anywhere on the page.

import { api } from "../lib/api.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { navigate, refresh } from "../lib/router.js";
import { can } from "../lib/session.js";
import { button } from "../ui/button.js";
import { acceptDrops, chooseFiles } from "../ui/files.js";
import { menu } from "../ui/menu.js";
import { badge, page, timeAgo } from "../ui/page.js";
import { emptyState } from "../ui/states.js";
import { table } from "../ui/table.js";
import { flowActions, newFlow, newProject } from "./actions.js";
import { importFiles } from "./importing.js";
import { unsaved } from "./unsaved.js";
import { formatName } from "./words.js";

const PAGE_SIZE = 100;

export default async function flowList({ query }) {
  const project = query.project;
  const [flows, projects] = await Promise.all([
    api.get("/flows/", { query: { header_flows: true, folder_id: project } }),
    can("member") ? api.get("/projects/") : [],
    useStyles(import.meta.resolve("./flows.css")),
  ]);
  flows.sort((a, b) => new Date(b.updated_at) - new Date(a.updated_at));
  const take = (files) => importFiles(files, project);
  const choose = async () => take(await chooseFiles({ multiple: true }));
  const actions = can("member") && [
    button(t("Import"), choose, { icon: "upload" }),
    button(t("New flow"), () => newFlow(project), { icon: "plus", kind: "primary" }),
  ];
  const hint =
    can("member") && t("Drop a Langflow, Dify, RAGFlow or Flowpen file here to import it.");
  const element = page(
    { title: t("Flows"), hint, actions },
    flows.length || projects.length > 1 ? searchable(flows, projects, project) : welcome(choose),
  );
  return can("member") ? acceptDrops(element, take) : element;
}

function welcome(choose) {
  const state = can("member")
    ? {
        title: t("Bring your first flow"),
        hint: t("Files open as they are, and run in your tenant's own sandbox."),
        action: [
          button(t("Choose a file"), choose, { kind: "primary" }),
          h("a.button", { href: "#/templates" }, t("Start from a template")),
        ],
      }
    : { title: t("No flows yet"), hint: t("Ask a member of your tenant to add one.") };
  return h(".card.drop-zone", emptyState({ icon: "upload", ...state }));
}

function searchable(flows, projects, project) {
  const results = h(".stack");
  const search = h("input", {
    type: "search",
    placeholder: t("Search flows"),
    "aria-label": t("Search flows"),
    oninput: () => show(PAGE_SIZE),
  });

  function show(count) {
    const words = search.value.trim().toLowerCase();
    const found = flows.filter((flow) =>
      `${flow.name} ${flow.description}`.toLowerCase().includes(words),
    );
    fill(
      results,
      flowTable(found.slice(0, count), projects),
      found.length > count && button(t("Show more"), () => show(count + PAGE_SIZE)),
    );
  }

  show(PAGE_SIZE);
  return h(
    ".stack",
    h(".row.filters", search, can("member") && projectPicker(projects, project)),
    results,
  );
}

function projectPicker(projects, current) {
  const go = (id) => navigate(id ? `/flows?project=${id}` : "/flows");
  const all = [{ name: t("All projects") }, ...projects];
  return menu(
    [
      ...all.map(({ id, name }) => ({
        label: name,
        checked: id === current,
        action: () => go(id),
      })),
      "-",
      { label: t("New project"), icon: "plus", action: newProject },
    ],
    button(all.find(({ id }) => id === current)?.name, null, { icon: "folder" }),
  );
}

function flowTable(flows, projects) {
  const named = (flow) =>
    h(".flow-name", h("span.clip", flow.name), h("small.clip", flow.description));
  const changed = (flow) =>
    unsaved.of(flow.id) ? badge(t("Unsaved changes"), "warning") : timeAgo(flow.updated_at);
  const actions = (flow) => menu(() => flowActions(flow, projects, refresh));
  const columns = [
    { title: t("Name"), cell: named },
    { title: t("Format"), cell: (flow) => badge(formatName(flow.format)) },
    { title: t("Version"), cell: (flow) => flow.version, kind: "number" },
    { title: t("Changed"), cell: changed },
    can("member") && { title: "", cell: actions, kind: "actions" },
  ];
  const hint = t("Try other words or another project, or import a file.");
  return table(columns, flows, {
    href: (flow) => `#/flows/${flow.id}`,
    empty: emptyState({ icon: "search", title: t("No flows found"), hint }),
  });
}
