// A tenant's limits.

import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { t } from "../../lib/i18n.js";
import { form } from "../../ui/form.js";
import { saved } from "../shared/actions.js";
import { texts, whole } from "../shared/schema.js";

export async function limitsView(scope) {
  const { limits } = await api.get(scope);
  const numbers = {
    run_timeout_s: { type: "number", title: t("Time for a run (s)") },
    memory_mb: whole(t("Memory (MiB)")),
    max_processes: whole(t("Processes")),
    max_concurrent_runs: whole(t("Runs at once")),
    max_queued_runs: whole(t("Runs in the queue")),
    max_requests_per_s: whole(t("Requests a second")),
    max_stored_mb: whole(t("Storage (MiB)")),
    packages_mb: whole(t("Packages (MiB)")),
    max_retention_days: { type: "number", title: t("Days that runs are kept") },
  };
  const egress_allow = texts(t("Further addresses that it may reach"), {
    description: t("Each as `host:port`."),
  });
  const public_web = { type: "boolean", title: t("Open ports 80 and 443 of public addresses") };
  // Only what changed is sent, so that the rest go on following the server's defaults.
  const differs = ([name, value]) => JSON.stringify(value) !== JSON.stringify(limits[name]);
  const submit = (values) =>
    api
      .patch(`${scope}/limits`, Object.fromEntries(Object.entries(values).filter(differs)))
      .then(saved);
  const properties = { ...numbers, public_web, egress_allow };
  const schema = { properties, required: Object.keys(numbers) };
  return {
    title: t("Limits"),
    hint: t("A change holds from the tenant's next run."),
    content: h(".card.limits", form({ schema, values: limits, submit })),
  };
}
