// The field that gives a person or a key a role.

import { t } from "../../lib/i18n.js";
import { choice } from "../shared/schema.js";

export function roleField() {
  return choice(t("Role"), {
    runner: t("Runner: only runs flows"),
    member: t("Member: also writes flows"),
    admin: t("Admin: also manages secrets, policy and people"),
  });
}
