// The newest runs, of all flows or of one.

import { api } from "../lib/api.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { formatNumber } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { navigate, refresh } from "../lib/router.js";
import { button } from "../ui/button.js";
import { page, timeAgo } from "../ui/page.js";
import { emptyState } from "../ui/states.js";
import { table } from "../ui/table.js";
import { durationOf, runBadge, statuses } from "./status.js";

const PAGE_SIZE = 50;

export default async function runList({ query }) {
  const wanted = { flow_id: query.flow, status: query.status, limit: PAGE_SIZE };
  const [runs, flows] = await Promise.all([
    api.get("/runs", { query: wanted }),
    api.get("/flows/", { query: { header_flows: true } }),
    useStyles(import.meta.resolve("../flows/flows.css")),
  ]);
  const names = new Map(flows.map(({ id, name }) => [id, name]));
  const results = h(".stack");

  async function more() {
    const older = await api.get("/runs", { query: { ...wanted, before: runs.at(-1).id } });
    runs.push(...older);
    show(older.length > 0);
  }

  function show(mayHaveMore) {
    fill(results, runTable(runs, names), mayHaveMore && button(t("Show more"), more));
  }

  // A page also ends early when its results are large.
  show(runs.length === PAGE_SIZE || JSON.stringify(runs).length > 2 ** 21);
  const labels = Object.entries(statuses()).map(([status, [label]]) => [status, label]);
  return page(
    { title: t("Runs"), actions: button(t("Refresh"), refresh, { icon: "refresh" }) },
    h(
      ".stack",
      h(
        ".row.filters",
        filter(query, "flow", t("Flow"), [["", t("All flows")], ...names]),
        filter(query, "status", t("Status"), [["", t("Any status")], ...labels]),
      ),
      results,
    ),
  );
}

function filter(query, name, label, choices) {
  const onchange = ({ target }) =>
    navigate(`/runs?${new URLSearchParams({ ...query, [name]: target.value })}`);
  const options = choices.map(([value, text]) =>
    h("option", { value, selected: value === query[name] }, text),
  );
  return h("select", { "aria-label": label, onchange }, options);
}

function runTable(runs, names) {
  const named = (run) =>
    h(
      ".flow-name",
      h("span.clip", names.get(run.flow_id) ?? run.flow_id),
      h("small.clip", (run.error?.message ?? run.text).slice(0, 200)),
    );
  const columns = [
    { title: t("Flow"), cell: named },
    { title: t("Status"), cell: (run) => runBadge(run.status) },
    { title: t("Started"), cell: (run) => timeAgo(run.created_at) },
    { title: t("Duration"), cell: (run) => durationOf(run) ?? "—", kind: "number" },
    { title: t("Tokens"), cell: (run) => formatNumber(run.usage.total_tokens), kind: "number" },
  ];
  const empty = emptyState({
    icon: "clock",
    title: t("No runs here"),
    hint: t("Try a flow in its playground, or call it through the API."),
    action: h("a.button", { href: "#/flows" }, t("All flows")),
  });
  return table(columns, runs, { href: (run) => `#/runs/${run.id}`, empty });
}
