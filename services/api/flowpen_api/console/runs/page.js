// One run: what it was given, what it gave, and the timeline of its nodes.

import { api, path } from "../lib/api.js";
import { fill, h, useStyles } from "../lib/dom.js";
import { formatMoment, formatNumber } from "../lib/format.js";
import { t, translatedName } from "../lib/i18n.js";
import { can } from "../lib/session.js";
import { answerOf } from "../playground/answer.js";
import { button } from "../ui/button.js";
import { facts, page, section } from "../ui/page.js";
import { reporting } from "../ui/toast.js";
import { RunRecord } from "./record.js";
import { durationOf, runBadge } from "./status.js";
import { timeline } from "./timeline.js";
import { valueList } from "./values.js";

export default async function runPage({ params, signal }) {
  const run = await api.get(path`/runs/${params.id}`);
  const [inputs, flow] = await Promise.all([
    api.get(path`/runs/${run.id}/inputs`),
    flowOf(run),
    useStyles(import.meta.resolve("./runs.css")),
    useStyles(import.meta.resolve("../playground/playground.css")),
  ]);
  const titles = new Map(flow.nodes?.map(({ id, title }) => [id, title]));
  const titleOf = (id) => translatedName(titles.get(id));
  const record = new RunRecord(run);
  const summary = h(".card");
  const steps = timeline(titleOf);
  const follow = () => reporting(() => record.follow(signal, show));
  const answer = answerOf(record, { titleOf, follow });
  const stop = button(t("Cancel the run"), cancel, { icon: "stop" });

  async function cancel() {
    const wasPaused = record.run.status === "paused";
    await record.cancel();
    if (wasPaused) follow();
  }

  function show() {
    stop.hidden = record.isOver;
    fill(summary, factsOf(record.run));
    answer.update();
    steps.update(record);
  }

  follow();
  const given = Object.entries(inputs).filter(([, value]) => value !== "" && value?.length !== 0);
  return page(
    {
      title: flow.name,
      back: { href: `#/runs?flow=${run.flow_id}`, label: t("Runs") },
      actions: [stop, h("a.button", { href: `#/flows/${run.flow_id}` }, t("Open the flow"))],
    },
    summary,
    h(
      ".run-sides",
      section(
        { title: t("Inputs") },
        h(".card", given.length ? valueList(Object.fromEntries(given)) : h("p.muted", t("None"))),
      ),
      section({ title: t("Result") }, h(".card", answer.element)),
    ),
    section({ title: t("Timeline") }, steps.element),
  );
}

async function flowOf({ flow_id, flow_version }) {
  if (can("member"))
    return api.get(path`/flows/${flow_id}/graph`, { query: { version: flow_version } });
  return (await api.get("/flows/")).find(({ id }) => id === flow_id);
}

function factsOf(run) {
  const { input_tokens, output_tokens, total_tokens } = run.usage;
  const counts = { read: formatNumber(input_tokens), written: formatNumber(output_tokens) };
  return facts([
    [t("Status"), runBadge(run.status)],
    [t("Started"), formatMoment(run.created_at)],
    [t("Duration"), durationOf(run)],
    [t("Tokens"), total_tokens ? t("{read} in, {written} out", counts) : null],
    [t("Version"), run.flow_version],
    [t("Session"), h("code", run.session_id)],
  ]);
}
