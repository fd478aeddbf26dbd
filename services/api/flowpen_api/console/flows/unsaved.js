// The changes that have not been saved, by flow. They stay with the tab, through a reload too.

import { me } from "../lib/session.js";

const ENTRY = "unsaved";

const kept = new Map(JSON.parse(sessionStorage.getItem(ENTRY)));

/** Somebody else may sign in at this tab once a session has run out. */
const keyOf = (flowId) => JSON.stringify([me?.tenant?.id, me?.name, flowId]);

function store() {
  try {
    sessionStorage.setItem(ENTRY, JSON.stringify([...kept]));
  } catch {
    // They do not fit. Older ones must not pass for them, and the browser still warns of a reload.
    sessionStorage.removeItem(ENTRY);
  }
}

/** Each is `{ version, steps }`: the version that was changed, and each step's operations. */
export const unsaved = {
  exist: () => kept.size > 0,
  of: (flowId) => kept.get(keyOf(flowId)),
  keep(flowId, changes) {
    kept.set(keyOf(flowId), changes);
    store();
  },
  forget(flowId) {
    kept.delete(keyOf(flowId));
    store();
  },
  forgetAll() {
    kept.clear();
    store();
  },
};

// Closing the tab loses them, and a page cannot tell that from a reload.
addEventListener("beforeunload", (event) => {
  if (unsaved.exist() || document.querySelector("form[data-pending]")) event.preventDefault();
});
