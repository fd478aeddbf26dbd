// The switches on custom code, each with the flows that it would stop.

import { api, path } from "../../lib/api.js";
import { fill, h, uniqueId } from "../../lib/dom.js";
import { t } from "../../lib/i18n.js";
import { can } from "../../lib/session.js";
import { confirmDialog } from "../../ui/dialog.js";
import { notice } from "../../ui/states.js";
import { reporting, toast } from "../../ui/toast.js";
import { asPage, ownScope, tenantNames } from "../shared/parts.js";

const MOST_LISTED = 100;

/** `strict` is the value that stops flows, and `given` what must hold for that to show. */
const switches = () => [
  {
    name: "allow_custom_components",
    strict: false,
    title: t("Allow custom code"),
    hint: t(
      "When off, only built-in components are saved or run. Packages, plugins and MCP commands stop too.",
    ),
    question: t("Turn custom code off?"),
    would: (count) => t("Flows that would stop if you turned this off: {count}", { count }),
  },
  {
    name: "custom_component_admin_only",
    strict: true,
    given: { allow_custom_components: true },
    title: t("Custom code needs an admin's approval"),
    hint: t("When on, members use only code that an admin has saved or approved."),
    question: t("Require approval of custom code?"),
    would: (count) => t("Flows that would stop if you turned this on: {count}", { count }),
  },
  {
    name: "allow_components_paths_override",
    strict: false,
    given: { allow_custom_components: false },
    isServers: true,
    title: t("Trust the components path"),
    hint: t("When on, the components that you installed still run where custom code is off."),
    question: t("Stop trusting the components path?"),
    would: (count) => t("Flows that use such components: {count}", { count }),
  },
];

export default async function policyPage() {
  return asPage(await policyView(ownScope()));
}

export async function policyView(scope) {
  const route = `${scope}/policy`;
  const own = switches().filter(({ isServers }) => !(isServers && scope));
  const tenants = scope ? null : await tenantNames();
  const content = h(".stack");

  async function draw() {
    const [policy, ceiling, ...previews] = await Promise.all([
      api.get(route),
      api.get(`${route}/ceiling`),
      ...own.map((each) => stoppedBy(route, each)),
    ]);
    const card = (each, index) => {
      const isLocked = ceiling[each.name] === each.strict;
      const flows = previews[index];
      return switchCard(each, policy[each.name], flows, { isLocked, scope, tenants, change });
    };
    const caveat = t(
      "Flows that call a listed flow, or use a plugin or an MCP command, are not listed.",
    );
    fill(content, own.map(card), h("small", caveat));
  }

  async function change(setting, value) {
    if (value === setting.strict) {
      const { length } = await stoppedBy(route, setting);
      const hint = [setting.would(length), h("br"), t("It holds at once. Runs under way go on.")];
      if (!(await confirmDialog({ title: setting.question, hint, label: t("Apply") }))) return;
    }
    await api.patch(route, { [setting.name]: value });
    await draw();
    content.querySelector(`[name=${setting.name}]`).focus();
    toast(t("Saved."));
  }

  await draw();
  const hint = scope
    ? t("Who may bring code into this tenant's flows. It always runs in the tenant's sandbox.")
    : t("The loosest policy that any tenant can have. An admin can tighten it for one tenant.");
  return { title: t("Policy"), hint, content };
}

/** Each refusal names its setting. */
async function stoppedBy(route, { name, strict, given }) {
  const flows = await api.post(`${route}/preview`, { ...given, [name]: strict });
  const nodesOf = ({ problems }) =>
    problems.filter(({ message }) => message.includes(name)).map(({ node }) => node);
  return flows.map((flow) => ({ ...flow, nodes: nodesOf(flow) })).filter((f) => f.nodes.length);
}

function switchCard(setting, value, flows, { isLocked, scope, tenants, change }) {
  const { name, strict, title, hint, would } = setting;
  const id = uniqueId();
  const onclick = (event) => {
    event.preventDefault();
    reporting(change, setting, !value);
  };
  const state = { checked: value, disabled: isLocked, "aria-describedby": `${id}-hint` };
  const isStopping = value === strict && !setting.isServers;
  const count = flows.length;
  const lock = scope
    ? t("The server's policy fixes this for all tenants. Only the operator can change it.")
    : t("The server's settings fix this. Change {name} and restart it.", {
        name: `FLOWPEN_${name.toUpperCase()}`,
      });
  return h(
    "section.card.stack",
    h(
      ".row.setting",
      h(".grow", h("h2", h("label", { for: id }, title)), h("p.muted", { id: `${id}-hint` }, hint)),
      h("input.switch", { id, name, type: "checkbox", role: "switch", onclick, ...state }),
    ),
    isLocked && notice("info", lock),
    h(
      ".affected",
      { class: isStopping && count > 0 && "danger" },
      h("h3", isStopping ? t("Flows that this stops now: {count}", { count }) : would(count)),
      count > 0 &&
        h(
          "ul",
          flows.slice(0, MOST_LISTED).map((flow) => flowLine(flow, tenants)),
        ),
      count > MOST_LISTED && h("small", t("And {count} more.", { count: count - MOST_LISTED })),
      count > 0 && strict && can("admin") && h("a", { href: "#/code" }, t("Review their code")),
    ),
  );
}

function flowLine({ tenant_id, flow_id, name, nodes }, tenants) {
  return h(
    "li",
    tenants && h("a", { href: path`#/tenants/${tenant_id}` }, tenants.get(tenant_id)),
    can("admin") ? h("a", { href: path`#/flows/${flow_id}` }, name) : h("span", name),
    h("code.muted.clip.grow", nodes.join(", ")),
  );
}
