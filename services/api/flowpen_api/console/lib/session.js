// Who is signed in. The cookie itself is out of any script's reach.

import { api } from "./api.js";

const RANKS = ["runner", "member", "admin"];

/** `{ name, role, tenant: { id, name }, is_person }`, or null. */
export let me = null;

export async function loadSession() {
  me = await api.get("/session");
}

export async function signIn(proof) {
  me = await api.post("/session", proof);
}

export async function signOut() {
  await api.delete("/session");
  me = null;
}

/** Whether the person has this role or a higher one. The server decides; this only hides. */
export function can(role) {
  if (role === "anyone") return true;
  if (role === "operator" || me?.role === "operator") return me?.role === role;
  return RANKS.indexOf(me?.role) >= RANKS.indexOf(role);
}
