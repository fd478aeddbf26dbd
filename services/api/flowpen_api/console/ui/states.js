// What a page shows when it has nothing, is waiting, or has failed.

import { fill, h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { button } from "./button.js";
import { icon } from "./icons.js";
import { messageOf } from "./toast.js";

/** The hint says what to do next, and the action does it. */
export function emptyState({ icon: name = "info", title, hint, action }) {
  return h(
    ".state",
    h(".state-icon", icon(name)),
    h("h2", title),
    hint && h("p.muted", hint),
    action && h(".row", action),
  );
}

export function loadingState() {
  return h(".state", { role: "status" }, h(".spinner"), h("p.muted", t("Loading…")));
}

export function errorState(error, retry) {
  const isGone = error.status === 404;
  return emptyState({
    icon: isGone ? "search" : "alert",
    title: isGone ? t("This is not here") : t("This could not be loaded"),
    hint: messageOf(error),
    action: isGone
      ? h("a.button", { href: "#/" }, t("Go to the start"))
      : button(t("Try again"), retry, { icon: "refresh" }),
  });
}

/** A part of a page that loads by itself. Its `reload()` builds it again. */
export function loaded(build) {
  const place = h("div", loadingState());
  let latest = 0;
  place.reload = async () => {
    const turn = ++latest;
    const content = await build().catch((error) => errorState(error, place.reload));
    if (turn === latest) fill(place, content);
  };
  place.reload();
  return place;
}

/** `tone` is "info", "success", "warning" or "danger". */
export function notice(tone, ...content) {
  const name = { info: "info", success: "check" }[tone] ?? "alert";
  const role = tone === "danger" ? "alert" : null;
  return h(".notice", { class: tone, role }, icon(name), h(".grow", content));
}
