import { t } from "../lib/i18n.js";

export const flowRoutes = [
  {
    path: "/flows",
    role: "runner",
    nav: { group: "build", icon: "flow", label: () => t("Flows") },
    load: () => import("./list.js"),
  },
];
