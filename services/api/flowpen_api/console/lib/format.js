// Numbers, sizes and times, as the reader's language writes them.

import { language } from "./i18n.js";

const numbers = new Intl.NumberFormat(language, { maximumFractionDigits: 1 });
const moments = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "medium" });
const distances = new Intl.RelativeTimeFormat(language, { numeric: "auto" });
const SECONDS = { year: 31536000, month: 2592000, day: 86400, hour: 3600, minute: 60 };

export const formatNumber = (number) => numbers.format(number);

export const formatMoment = (moment) => moments.format(new Date(moment));

export function formatAgo(moment) {
  const seconds = (new Date(moment) - Date.now()) / 1000;
  const unit = Object.keys(SECONDS).find((each) => Math.abs(seconds) >= SECONDS[each]);
  if (!unit) return distances.format(0, "second");
  return distances.format(Math.round(seconds / SECONDS[unit]), unit);
}

export function formatDuration(ms) {
  if (ms < 1000) return `${formatNumber(ms < 10 ? ms : Math.round(ms))} ms`;
  return ms < 120000 ? `${formatNumber(ms / 1000)} s` : `${formatNumber(ms / 60000)} min`;
}

export function formatBytes(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${formatNumber(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** The API's messages are clauses. This makes one a sentence. */
export function asSentence(message) {
  const text = String(message).replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));
  return /[\w'")`]$/.test(text) ? `${text}.` : text;
}
