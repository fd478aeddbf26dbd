// The address after the #, such as #/flows/ID?node=ask.

export function currentAddress() {
  const [path, query] = location.hash.slice(1).split(/\?(.*)/);
  return { path: path || "/", query: Object.fromEntries(new URLSearchParams(query)) };
}

/** The first route that fits, with the values of its `:names`. */
export function findRoute(routes, path) {
  for (const route of routes) {
    const pattern = new RegExp(`^${route.path.replace(/:(\w+)/g, "(?<$1>[^/]+)")}/?$`);
    const found = pattern.exec(path);
    if (!found) continue;
    const values = Object.entries(found.groups ?? {});
    try {
      const params = values.map(([name, value]) => [name, decodeURIComponent(value)]);
      return { route, params: Object.fromEntries(params) };
    } catch {
      return null;
    }
  }
  return null;
}

export function navigate(address, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", `#${address}`);
  refresh();
}

/** Builds the current page again, as after a change. */
export function refresh() {
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** Calls `work` again and again until the page is left, or `work` returns false. */
export async function poll(signal, intervalMs, work) {
  while (true) {
    await new Promise((done) => setTimeout(done, intervalMs));
    if (signal.aborted) return;
    // A failed look is made good by the next one.
    if (!document.hidden && (await work().catch(() => true)) === false) return;
  }
}
