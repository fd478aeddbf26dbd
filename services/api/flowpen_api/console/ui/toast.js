// Short notes in a corner.

import { ApiError } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { asSentence } from "../lib/format.js";
import { icon } from "./icons.js";

const LIFETIME_MS = { success: 3500, danger: 9000 };

const tray = h(".toasts", { popover: "manual", role: "status" });

export function toast(message, tone = "success") {
  const note = h(".toast", { class: tone }, icon(tone === "danger" ? "alert" : "check"), message);
  document.body.append(tray);
  tray.append(note);
  // Shown anew, it lies above any dialog.
  tray.showPopover();
  setTimeout(() => note.remove(), LIFETIME_MS[tone]);
}

/** Does the work, and tells the person if it fails. */
export async function reporting(work, ...given) {
  try {
    return await work(...given);
  } catch (error) {
    if (error.name !== "AbortError") toast(messageOf(error), "danger");
  }
}

/** Words for the person. An error that is no refusal is our fault, and so is logged as well. */
export function messageOf(error) {
  if (!(error instanceof ApiError) && error.name !== "AbortError") console.error(error);
  return asSentence(error.message);
}
