// The workers, and the sandboxes that each holds warm.

import { api, path } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { formatAgo, formatNumber } from "../../lib/format.js";
import { t } from "../../lib/i18n.js";
import { badge, facts, page, timeAgo } from "../../ui/page.js";
import { emptyState } from "../../ui/states.js";
import { figures, live, meter, tenantNames } from "../shared/parts.js";

export default async function workersPage({ signal }) {
  const tenants = await tenantNames();
  const draw = (fleet) => [
    totals(fleet),
    fleet.workers.length ? fleet.workers.map((each) => workerCard(each, tenants)) : noWorkers(),
  ];
  return page(
    {
      title: t("Workers"),
      hint: t("They take runs from the queue, and keep a sandbox warm for each active tenant."),
    },
    await live({ signal, everyMs: 2000, load: () => api.get("/workers"), draw }),
  );
}

function totals({ workers, queued, oldest_queued_at }) {
  const sum = (of) => formatNumber(workers.reduce((all, worker) => all + of(worker), 0));
  return figures([
    [t("Workers"), formatNumber(workers.length)],
    [t("Runs under way"), sum((worker) => worker.running)],
    [t("Runs in the queue"), formatNumber(queued), oldest_queued_at && formatAgo(oldest_queued_at)],
    [t("Warm sandboxes"), sum((worker) => worker.sandboxes.length)],
  ]);
}

function noWorkers() {
  const hint = t("Runs wait in the queue until you start one with: flowpen worker");
  return h(".card", emptyState({ icon: "alert", title: t("No worker is running"), hint }));
}

function workerCard(worker, tenants) {
  const { host, draining, running, max_runs, max_sandboxes, sandboxes } = worker;
  const share = (used, most) => meter(used, most, `${formatNumber(used)} / ${formatNumber(most)}`);
  const chips = sandboxes
    .map((each) => ({ ...each, name: tenants.get(each.tenant_id) }))
    .sort((a, b) => a.tenant_id.localeCompare(b.tenant_id))
    .map(sandboxChip);
  return h(
    "section.card.stack",
    h(
      ".row.wrap",
      h("h2", host),
      draining ? badge(t("Stopping"), "warning") : badge(t("Taking runs"), "success"),
      h("span.grow"),
      h("code.muted", worker.id),
    ),
    facts([
      [t("Runs under way"), share(running, max_runs)],
      [t("Warm sandboxes"), share(sandboxes.filter(({ lfx }) => !lfx).length, max_sandboxes)],
      [t("Cold starts"), formatNumber(worker.cold_starts)],
      [t("Started"), timeAgo(worker.started_at)],
      [t("Last heard"), timeAgo(worker.reported_at)],
    ]),
    chips.length ? h(".row.wrap", chips) : h("p.muted", t("A tenant's next run starts a sandbox.")),
  );
}

function sandboxChip({ tenant_id, name, state, runs, lfx }) {
  const [label, tone] = {
    starting: [t("Starting"), "info"],
    idle: [t("Idle"), "neutral"],
    busy: [t("Running: {runs}", { runs }), "success"],
    closing: [t("Stopping"), "warning"],
  }[state];
  const href = name && path`#/tenants/${tenant_id}`;
  const owner = name ?? (/^[0-]+$/.test(tenant_id) ? t("This server") : tenant_id);
  return h("a.chip.row", { href }, owner, lfx && badge("lfx"), badge(label, tone));
}
