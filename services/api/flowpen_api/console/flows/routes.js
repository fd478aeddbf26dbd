// The pages for building and running flows.

import { t } from "../lib/i18n.js";
import { can } from "../lib/session.js";

export const flowRoutes = [
  {
    path: "/flows",
    role: "runner",
    nav: { group: "build", icon: "flow", label: () => t("Flows") },
    load: () => import("./list.js"),
  },
  {
    path: "/flows/:id",
    role: "runner",
    frame: "workspace",
    load: () => (can("member") ? import("./workspace.js") : import("../playground/page.js")),
  },
  {
    path: "/templates",
    role: "member",
    nav: { group: "build", icon: "grid", label: () => t("Templates") },
    load: () => import("./gallery.js"),
  },
  {
    path: "/runs",
    role: "runner",
    nav: { group: "build", icon: "clock", label: () => t("Runs") },
    load: () => import("../runs/list.js"),
  },
  { path: "/runs/:id", role: "runner", load: () => import("../runs/page.js") },
];
