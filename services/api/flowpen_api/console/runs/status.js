// How a run's state and cost are shown.

import { formatDuration, formatNumber } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { badge } from "../ui/page.js";

export function statuses() {
  return {
    queued: [t("Queued"), "neutral"],
    running: [t("Running"), "info"],
    paused: [t("Waiting for an answer"), "warning"],
    succeeded: [t("Succeeded"), "success"],
    failed: [t("Failed"), "danger"],
    cancelled: [t("Cancelled"), "neutral"],
  };
}

export const lookOfStatus = (status) => statuses()[status] ?? [t("Skipped"), "neutral"];

export const runBadge = (status) => badge(...lookOfStatus(status));

export function durationOf({ started_at, finished_at }) {
  return started_at && finished_at
    ? formatDuration(new Date(finished_at) - new Date(started_at))
    : null;
}

export function tokensOf({ usage }) {
  return usage.total_tokens
    ? t("{count} tokens", { count: formatNumber(usage.total_tokens) })
    : null;
}
