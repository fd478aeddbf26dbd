// The one-time link that the server prints when it starts.

import { ApiError } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { navigate } from "../lib/router.js";
import { me } from "../lib/session.js";
import { door, enter } from "./door.js";

export default async function linkPage({ params }) {
  try {
    return await enter({ link: params.secret });
  } catch (error) {
    if (!(error instanceof ApiError) || error.status !== 401) throw error;
  }
  if (me) return navigate("/", { replace: true });
  return door(
    t("This link no longer works"),
    t("A link signs in once, within an hour. Start the server again for a new one, or use a key."),
    h("a.button.primary", { href: "#/sign-in" }, t("Sign in")),
  );
}
