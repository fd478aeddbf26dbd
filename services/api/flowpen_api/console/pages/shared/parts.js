// Small parts that several of these pages show.

import { api, path } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { t } from "../../lib/i18n.js";
import { currentAddress, poll } from "../../lib/router.js";
import { can, me } from "../../lib/session.js";
import { button } from "../../ui/button.js";
import { page, section } from "../../ui/page.js";
import { loaded } from "../../ui/states.js";
import { tabs } from "../../ui/tabs.js";

/** Where the API has what one manages: a tenant's things, or for the operator the server's. */
export const ownScope = () => (me.tenant ? path`/tenants/${me.tenant.id}` : "");

export async function tenantNames() {
  return new Map((await api.get("/tenants")).map(({ id, name }) => [id, name]));
}

/** A view is `{ title, hint, actions, content }`. An admin has it as a page, the operator as a tab. */
export const asPage = ({ content, ...heading }) => page(heading, content);

export const asSection = ({ content, ...heading }) => section(heading, content);

export const forAdmins = (hint) => (can("admin") ? hint : t("Ask an admin to add one."));

/** A name, with a quieter line beneath. */
export function titled(name, detail, ...badges) {
  return h(
    ".titled",
    h(".row.wrap", h("span.name", name), badges),
    detail ? h("small", detail) : null,
  );
}

export function meter(used, most, label) {
  const share = most ? Math.min(used / most, 1) : 0;
  const range = { "aria-valuenow": used, "aria-valuemin": 0, "aria-valuemax": most };
  return h(
    ".meter",
    { role: "meter", "aria-label": label, ...range },
    h(".meter-track", h(".meter-fill", { style: { width: `${share * 100}%` } })),
    h("small", label),
  );
}

/** Each is a label, a figure and perhaps a note. */
export function figures(all) {
  const figure = ([label, value, note]) =>
    h(".card", h("dt.muted", label), h("dd", h("strong", value), note && h("small", note)));
  return h("dl.figures", all.map(figure));
}

/** `parts` maps a name to `[label, async () => content]`. The address keeps the open tab. */
export function tabbed(parts) {
  const { path: here, query } = currentAddress();
  const first = Object.hasOwn(parts, query.tab) ? query.tab : Object.keys(parts)[0];
  const labels = Object.fromEntries(Object.entries(parts).map(([name, [label]]) => [name, label]));
  const panel = h("div", { role: "tabpanel" }, loaded(parts[first][1]));
  const row = tabs(labels, first, (name) => {
    history.replaceState(null, "", `#${here}?tab=${name}`);
    fill(panel, loaded(parts[name][1]));
  });
  return [row, panel];
}

/**
 * Shows `draw(await load())`, and keeps it fresh while `isMoving` says so of what was loaded.
 * Its `update()` loads at once.
 */
export async function live({ signal, everyMs = 1000, load, draw, isMoving = () => true }) {
  const place = h(".stack.spaced");
  let [data, shown, turn] = [null, null, 0];
  place.update = async () => {
    const own = ++turn;
    const fresh = await load();
    if (own !== turn) return;
    data = fresh;
    if (shown === JSON.stringify(data)) return;
    shown = JSON.stringify(data);
    keepingFocus(place, () => fill(place, draw(data)));
  };
  await place.update();
  poll(signal, everyMs, async () => {
    // Drawing would close an open menu.
    if (place.isConnected && isMoving(data) && !place.querySelector(".menu")) await place.update();
  });
  return place;
}

function keepingFocus(place, redraw) {
  const stops = () => [...place.querySelectorAll("a, button, [tabindex]")];
  const index = stops().indexOf(document.activeElement);
  redraw();
  stops()[index]?.focus({ preventScroll: true });
}

/** A list that grows by a button. `load(last)` gives up to `size` rows that follow `last`. */
export async function paged(size, load, draw) {
  const rows = [];
  const list = h("div");
  const more = button(t("Show more"), extend);
  async function extend() {
    const next = await load(rows.at(-1));
    rows.push(...next);
    more.hidden = next.length < size;
    fill(list, draw(rows));
  }
  await extend();
  return h(".stack", list, h(".row", more));
}
