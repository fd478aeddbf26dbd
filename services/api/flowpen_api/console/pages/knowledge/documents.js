// A base's documents: adding them, following their progress, and reading their chunks.

import { addressOf, api, path } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { asSentence, formatBytes, formatNumber } from "../../lib/format.js";
import { t } from "../../lib/i18n.js";
import { button } from "../../ui/button.js";
import { dialog } from "../../ui/dialog.js";
import { acceptDrops, chooseFiles, download } from "../../ui/files.js";
import { badge, facts, timeAgo } from "../../ui/page.js";
import { emptyState, loaded, notice } from "../../ui/states.js";
import { table } from "../../ui/table.js";
import { messageOf } from "../../ui/toast.js";
import { actionsColumn, deletion } from "../shared/actions.js";
import { live, meter, paged, titled } from "../shared/parts.js";
import { countOf, embeddingOf } from "./form.js";

const PAGE = 50;

export function underWay({ documents: { queued = 0, parsing = 0, embedding = 0 } }) {
  return queued + parsing + embedding;
}

export async function documentsOf(route, signal) {
  /** For each page turned, the id that it follows. */
  let turned = [];
  let status = "";
  const [sending, refusals] = [h("span.muted", { role: "status" }), h(".stack")];
  const load = () => {
    const query = { status, after: turned.at(-1), limit: PAGE + 1 };
    return Promise.all([api.get(route), api.get(`${route}/documents`, { query }), [...turned]]);
  };
  const update = () => list.update();
  const list = await live({ signal, load, draw, isMoving: ([base]) => underWay(base) });

  function draw([base, documents]) {
    const columns = [...documentColumns(), actionsColumn((each) => actionsOf(route, each, update))];
    return [
      table(columns, documents.slice(0, PAGE), { empty: noDocuments(countOf(base)) }),
      facts([
        [t("Documents"), formatNumber(countOf(base))],
        [t("Chunks"), formatNumber(base.chunks)],
        [t("Search by"), embeddingOf(base)],
      ]),
      h(
        ".row",
        turned.length > 0 && button(t("Previous"), () => turn(turned.slice(0, -1))),
        documents[PAGE] && button(t("Next"), () => turn([...turned, documents[PAGE - 1].id])),
      ),
    ];
  }

  function turn(pages) {
    turned = pages;
    return update();
  }

  async function add(files) {
    fill(refusals);
    for (const [index, file] of files.entries()) {
      fill(sending, t("Uploading {n} of {count}…", { n: index + 1, count: files.length }));
      await api.upload(`${route}/documents`, file).catch((error) => {
        refusals.append(notice("danger", h("strong", file.name), " ", messageOf(error)));
      });
      await update();
    }
    fill(sending);
  }

  const choose = async () => add(await chooseFiles({ multiple: true }));
  const onchange = ({ target }) => {
    status = target.value;
    turn([]);
  };
  const options = Object.entries({ "": t("Any status"), ...statusNames() });
  const toolbar = h(
    ".row",
    button(t("Add documents"), choose, { kind: "primary", icon: "upload" }),
    h(".grow", sending),
    h(
      "select.fitted",
      { "aria-label": t("Status"), onchange },
      options.map(([value, label]) => h("option", { value }, label)),
    ),
  );
  return acceptDrops(h(".stack", toolbar, refusals, list), add);
}

function noDocuments(areOthers) {
  return emptyState({
    icon: areOthers ? "search" : "upload",
    title: areOthers ? t("No such documents") : t("Drop documents here"),
    hint: areOthers
      ? t("Choose another status.")
      : t("PDF, Word, HTML, Markdown, text or spreadsheets, up to 50 MiB each."),
  });
}

const statusNames = () => ({
  queued: t("Queued"),
  parsing: t("Reading"),
  embedding: t("Embedding"),
  ready: t("Ready"),
  failed: t("Failed"),
});

function documentColumns() {
  return [
    {
      title: t("Name"),
      cell: ({ name, error }) => titled(name, error && asSentence(error.message)),
    },
    { title: t("Status"), cell: progressOf },
    {
      title: t("Chunks"),
      kind: "number",
      cell: ({ chunks }) => (chunks ? formatNumber(chunks) : "—"),
    },
    { title: t("Size"), kind: "number", cell: ({ length }) => formatBytes(length) },
    { title: t("Added"), cell: ({ uploaded_at }) => timeAgo(uploaded_at) },
  ];
}

function progressOf({ status, embedded, chunks }) {
  const label = statusNames()[status];
  if (status === "embedding") return meter(embedded, chunks, `${label} ${embedded} / ${chunks}`);
  return badge(label, { ready: "success", failed: "danger" }[status] ?? "info");
}

function actionsOf(base, { id, name, status, searchable }, update) {
  const route = base + path`/documents/${id}`;
  const retry = () => api.post(`${route}/retry`).then(update);
  async function replace() {
    const [file] = await chooseFiles();
    const form = new FormData();
    form.append("file", file);
    if (file) await api.put(route, form).then(update);
  }
  return [
    status === "failed" && { label: t("Try again"), icon: "refresh", action: retry },
    searchable && {
      label: t("Show the chunks"),
      icon: "text",
      action: () => showChunks(route, name),
    },
    {
      label: t("Download"),
      icon: "download",
      action: () => download(addressOf(`${route}/content`)),
    },
    { label: t("Replace"), icon: "upload", action: replace },
    deletion(name, t("Searches will no longer find it."), () => api.delete(route)),
  ];
}

function showChunks(route, name) {
  const load = (last) =>
    api.get(`${route}/chunks`, { query: { start: last && last.position + 1, limit: PAGE } });
  const chunk = ({ position, place, text }) =>
    h(
      ".passage",
      h("small", [`#${position + 1}`, place].filter(Boolean).join(" · ")),
      h("p", text),
    );
  dialog(
    { title: name, wide: true },
    loaded(() => paged(PAGE, load, (all) => all.map(chunk))),
  );
}
