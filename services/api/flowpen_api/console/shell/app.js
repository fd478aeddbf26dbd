// Shows the page that the address names, within the frame that suits who is signed in.

import { fill, h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { currentAddress, findRoute, navigate, refresh } from "../lib/router.js";
import { can, loadSession, me } from "../lib/session.js";
import { routes } from "../routes.js";
import { refuseStrayDrops } from "../ui/files.js";
import { emptyState, errorState, loadingState } from "../ui/states.js";
import { sidebar } from "./sidebar.js";

const SLOW_MS = 250;

const main = h("main", { tabindex: -1 });
const side = h(".side");
let visit = new AbortController();
let shownPath = null;

export function startApp() {
  document.body.replaceChildren(side, main);
  addEventListener("hashchange", show);
  addEventListener("unauthenticated", checkSession);
  refuseStrayDrops();
  show();
}

async function checkSession() {
  if (!me) return;
  await loadSession().catch(() => {});
  if (!me) refresh();
}

async function show() {
  const { path, query } = currentAddress();
  const { route, params } = findRoute(routes, path) ?? {};
  if (!me && route?.role !== "anyone") {
    const next = new URLSearchParams({ next: location.hash.slice(1) });
    return navigate(path === "/" ? "/sign-in" : `/sign-in?${next}`, { replace: true });
  }
  const home = routes.find((each) => each.nav && can(each.role));
  if (path === "/" && home) return navigate(home.path, { replace: true });

  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const isNewPage = path !== shownPath;
  if (isNewPage) for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const slow = isNewPage && setTimeout(() => signal.aborted || fill(main, loadingState()), SLOW_MS);
  const content = await build(route, { params, query, signal });
  clearTimeout(slow);
  if (signal.aborted) return;

  document.body.dataset.frame = route?.role === "anyone" ? "door" : (route?.frame ?? "page");
  fill(side, me && route?.role !== "anyone" && sidebar(path));
  fill(main, content);
  shownPath = path;
  document.title = [main.querySelector("h1")?.textContent, "Flowpen"].filter(Boolean).join(" · ");
  if (isNewPage) {
    main.scrollTo(0, 0);
    (main.querySelector("[autofocus]") ?? main).focus();
  }
}

async function build(route, context) {
  const action = h("a.button", { href: "#/" }, t("Go to the start"));
  if (!route) return emptyState({ icon: "search", title: t("There is no such page"), action });
  if (!can(route.role)) {
    const hint = t("Ask an admin for a higher role, or sign in as someone else.");
    return emptyState({ icon: "lock", title: t("Your role cannot open this page"), hint, action });
  }
  try {
    return await (await route.load()).default(context);
  } catch (error) {
    return errorState(error, refresh);
  }
}
