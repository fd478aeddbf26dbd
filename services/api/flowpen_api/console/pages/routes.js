// The pages for a tenant's resources, for admins and for the operator.

import { useStyles } from "../lib/dom.js";
import { t } from "../lib/i18n.js";

const ROLES = { resources: "member", admin: "admin", operator: "operator" };

/** A page with no icon and label is not in the sidebar. */
function route(group, path, file, icon, label) {
  const styles = import.meta.resolve("./pages.css");
  const load = async () => (await Promise.all([import(file), useStyles(styles)]))[0];
  return { path, role: ROLES[group], nav: label && { group, icon, label }, load };
}

export const pageRoutes = [
  route("resources", "/knowledge", "./knowledge/list.js", "book", () => t("Knowledge")),
  route("resources", "/knowledge/:id", "./knowledge/base.js"),
  route("resources", "/tools", "./tools/list.js", "tool", () => t("Tools")),
  route("resources", "/tools/:name", "./tools/provider.js"),
  route("resources", "/models", "./models/list.js", "spark", () => t("Models")),
  route("resources", "/variables", "./variables.js", "variable", () => t("Variables")),
  route("resources", "/packages", "./packages.js", "package", () => t("Packages")),

  route("admin", "/usage", "./admin/usage.js", "chart", () => t("Usage")),
  route("admin", "/policy", "./admin/policy.js", "shield", () => t("Policy")),
  route("admin", "/code", "./admin/code.js", "code", () => t("Code review")),
  route("admin", "/code/:digest", "./admin/review.js"),
  route("admin", "/people", "./admin/people.js", "people", () => t("People")),
  route("admin", "/keys", "./admin/keys.js", "key", () => t("API keys")),
  route("admin", "/audit", "./admin/audit.js", "list", () => t("Audit log")),

  route("operator", "/tenants", "./operator/tenants.js", "building", () => t("Tenants")),
  route("operator", "/tenants/:id", "./operator/tenant.js"),
  route("operator", "/workers", "./operator/workers.js", "server", () => t("Workers")),
  route("operator", "/lending", "./operator/lending.js", "spark", () => t("Lent models")),
  route("operator", "/server/usage", "./admin/usage.js", "chart", () => t("Usage")),
  route("operator", "/server/policy", "./admin/policy.js", "shield", () => t("Policy")),
  route("operator", "/server/audit", "./admin/audit.js", "list", () => t("Audit log")),
];
