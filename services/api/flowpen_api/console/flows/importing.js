// Stores the files that a person drops in, and tells what became of each.

import { ApiError, api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { navigate, refresh } from "../lib/router.js";
import { dialog } from "../ui/dialog.js";
import { notice } from "../ui/states.js";
import { problemList } from "./words.js";

/** By flow, the password fields that were emptied. Only the answer to the upload names them. */
export const droppedSecrets = new Map();

export async function importFiles(files, project) {
  const results = [];
  for (const file of files) results.push({ file, ...(await store(file, project)) });
  if (!results.length) return;
  const [{ flows }] = results;
  if (results.length === 1 && flows?.length === 1) return navigate(setUpOf(flows[0]));
  refresh();
  dialog({ title: t("Import"), wide: true }, results.map(outcome));
}

const setUpOf = (flow) => `/flows/${flow.id}?tab=needs`;

async function store(file, project) {
  try {
    // A flow with faults comes in too, since the canvas is the place to mend them.
    const query = { folder_id: project, allow_unfinished: true };
    const flows = await api.upload("/flows/upload/", file, { query });
    for (const flow of flows) droppedSecrets.set(flow.id, flow.dropped_secrets);
    return { flows };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return { problems: error.problems.length ? error.problems : [{ message: error.message }] };
  }
}

function outcome({ file: { name }, flows, problems }) {
  if (problems) {
    const heading = h("strong", t("{name} was not imported", { name }));
    return notice("danger", heading, problemList(problems));
  }
  const links = flows.map((flow) => h("li", h("a", { href: `#${setUpOf(flow)}` }, flow.name)));
  return notice("success", h("strong", name), h("ul.problems", links));
}
