// Runs, errors and tokens by day: of one tenant, or for the operator of all.

import { api, path } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { formatDuration, formatNumber } from "../../lib/format.js";
import { t } from "../../lib/i18n.js";
import { section } from "../../ui/page.js";
import { emptyState, loaded } from "../../ui/states.js";
import { table } from "../../ui/table.js";
import { asPage, figures, ownScope, tenantNames } from "../shared/parts.js";
import { chart } from "./chart.js";

const DAY_MS = 86_400_000;
const SUMS = ["runs", "failed_runs", "run_ms", "input_tokens", "output_tokens"];

export default async function usagePage() {
  return asPage(await usageView(ownScope()));
}

export async function usageView(scope) {
  const spans = [7, 30, 90].map((count) =>
    h("option", { value: count, selected: count === 30 }, t("Last {count} days", { count })),
  );
  const span = h("select", { "aria-label": t("Period"), onchange: () => content.reload() }, spans);
  const content = loaded(() => report(scope, Number(span.value)));
  return {
    title: t("Usage"),
    hint: t("Runs, errors and model tokens, by day in UTC."),
    actions: span,
    content,
  };
}

function sumOf(rows) {
  const total = (name) => rows.reduce((sum, row) => sum + row[name], 0);
  return Object.fromEntries(SUMS.map((name) => [name, total(name)]));
}

async function report(scope, length) {
  const daysAgo = (count) => new Date(Date.now() - count * DAY_MS).toISOString().slice(0, 10);
  const dates = Array.from({ length }, (_, index) => daysAgo(length - 1 - index));
  const rows = await api.get(`${scope}/usage`, { query: { first: dates[0] } });
  if (!rows.length) {
    const hint = t("Run a flow, or choose a longer period.");
    return h(".card", emptyState({ icon: "chart", title: t("No runs in this period"), hint }));
  }
  const byDay = Map.groupBy(rows, (row) => row.day);
  const days = dates.map((day) => ({ day, ...sumOf(byDay.get(day) ?? []) }));
  // A run that pauses overnight counts on one day, and may fail on the next.
  const others = (day) => Math.max(day.runs - day.failed_runs, 0);
  return h(
    ".stack.spaced",
    totals(sumOf(rows)),
    chart(t("Runs"), days, [
      { label: t("Without error"), tone: "soft", of: others },
      { label: t("Failed"), tone: "danger", of: (day) => day.failed_runs },
    ]),
    chart(t("Tokens"), days, [
      { label: t("Input tokens"), tone: "soft", of: (day) => day.input_tokens },
      { label: t("Output tokens"), tone: "info", of: (day) => day.output_tokens },
    ]),
    !scope && byTenant(rows, await tenantNames()),
  );
}

function totals({ runs, failed_runs, run_ms, input_tokens, output_tokens }) {
  return figures([
    [t("Runs"), formatNumber(runs)],
    [
      t("Failed"),
      formatNumber(failed_runs),
      runs > 0 && `${formatNumber((failed_runs / runs) * 100)}%`,
    ],
    [t("Tokens"), formatNumber(input_tokens + output_tokens)],
    [t("Mean run time"), runs ? formatDuration(run_ms / runs) : "—"],
  ]);
}

function byTenant(rows, names) {
  const groups = [...Map.groupBy(rows, (row) => row.tenant_id)];
  const sums = groups.map(([id, own]) => ({ id, ...sumOf(own) })).sort((a, b) => b.runs - a.runs);
  const count = (title, name) => ({
    title,
    kind: "number",
    cell: (row) => formatNumber(row[name]),
  });
  const columns = [
    { title: t("Tenant"), cell: ({ id }) => names.get(id) },
    count(t("Runs"), "runs"),
    count(t("Failed"), "failed_runs"),
    count(t("Input tokens"), "input_tokens"),
    count(t("Output tokens"), "output_tokens"),
  ];
  const href = ({ id }) => path`#/tenants/${id}?tab=usage`;
  return section({ title: t("By tenant") }, table(columns, sums, { href }));
}
