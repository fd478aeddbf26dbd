// Every page. `role` is the least that a tenant's person needs, or "operator", or "anyone".

import { flowRoutes } from "./flows/routes.js";
import { t } from "./lib/i18n.js";
import { pageRoutes } from "./pages/routes.js";

const doorRoutes = [
  { path: "/sign-in", role: "anyone", load: () => import("./shell/sign-in.js") },
  { path: "/link/:secret", role: "anyone", load: () => import("./shell/link.js") },
  { path: "/invitation/:secret", role: "anyone", load: () => import("./shell/invitation.js") },
];

export const routes = [...doorRoutes, ...flowRoutes, ...pageRoutes];

/** The sidebar's groups, in order, with their headings. */
export const groups = {
  build: () => "",
  resources: () => t("Resources"),
  admin: () => t("Administration"),
  operator: () => t("Server"),
};
