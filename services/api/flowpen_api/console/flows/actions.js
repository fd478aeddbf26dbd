// What can be done to a flow as a whole.

import { addressOf, api, path } from "../lib/api.js";
import { t } from "../lib/i18n.js";
import { navigate } from "../lib/router.js";
import { confirmDialog, formDialog } from "../ui/dialog.js";
import { download } from "../ui/files.js";
import { toast } from "../ui/toast.js";
import { unsaved } from "./unsaved.js";

export async function newFlow(project) {
  const view = await askForName(t("New flow"), (named) => api.post("/flows/new", named));
  if (!view) return;
  if (project) await api.patch(path`/flows/${view.flow_id}`, { folder_id: project });
  navigate(`/flows/${view.flow_id}`);
}

export async function newProject() {
  const project = await askForName(t("New project"), (named) => api.post("/projects/", named));
  if (project) navigate(`/flows?project=${project.id}`);
}

/** A menu's items. `afterwards` is called once the flow has been moved or deleted. */
export function flowActions(flow, projects, afterwards) {
  const route = path`/flows/${flow.id}`;
  const duplicate = async () => navigate(`/flows/${(await api.post(`${route}/duplicate`)).id}`);
  return [
    { label: t("Run history"), icon: "clock", action: () => navigate(`/runs?flow=${flow.id}`) },
    { label: t("Duplicate"), icon: "copy", action: duplicate },
    { label: t("Export"), icon: "download", action: () => download(addressOf(`${route}/export`)) },
    projects.length > 1 && {
      label: t("Move to a project"),
      icon: "folder",
      action: async () => (await move(flow, projects)) && afterwards(),
    },
    "-",
    {
      label: t("Delete"),
      icon: "trash",
      danger: true,
      action: async () => (await remove(flow)) && afterwards(),
    },
  ];
}

function askForName(title, submit) {
  const name = { type: "string", title: t("Name"), maxLength: 240 };
  const schema = { required: ["name"], properties: { name } };
  return formDialog({ title, schema, submit, label: t("Create") });
}

function move(flow, projects) {
  const anyOf = projects.map(({ id, name }) => ({ const: id, title: name }));
  return formDialog({
    title: t("Move to a project"),
    schema: { required: ["folder_id"], properties: { folder_id: { title: t("Project"), anyOf } } },
    values: flow,
    submit: (change) => api.patch(path`/flows/${flow.id}`, change),
  });
}

async function remove(flow) {
  const title = t("Delete {name}?", { name: flow.name });
  const hint = t("Its versions, runs and conversations go with it. This cannot be undone.");
  if (!(await confirmDialog({ title, hint }))) return false;
  await api.delete(path`/flows/${flow.id}`);
  unsaved.forget(flow.id);
  toast(t("The flow is deleted."));
  return true;
}
