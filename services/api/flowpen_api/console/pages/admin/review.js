// One piece of code, beside the approved code that it replaces.

import { api, path } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { t } from "../../lib/i18n.js";
import { navigate } from "../../lib/router.js";
import { button } from "../../ui/button.js";
import { badge, facts, page, section, timeAgo } from "../../ui/page.js";
import { notice } from "../../ui/states.js";
import { toast } from "../../ui/toast.js";
import { confirmed } from "../shared/actions.js";
import { ownScope } from "../shared/parts.js";
import { compare, linesOf } from "./diff.js";

const CONTEXT_LINES = 3;
const FEWEST_FOLDED = 6;
// Such characters can make code read otherwise than it runs.
const UNSEEN = /((?!\t)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}])/u;

export default async function reviewPage({ params }) {
  const route = ownScope() + path`/code/${params.digest}`;
  const code = await api.get(route);
  async function approve() {
    await api.put(`${route}/approval`);
    toast(t("Approved. Anyone in the tenant can now save and run this code."));
    navigate("/code");
  }
  const question = {
    title: t("Withdraw the approval?"),
    hint: t("While the policy needs approval, flows with this code will not run."),
    label: t("Withdraw"),
  };
  const withdraw = () => confirmed(question, () => api.delete(`${route}/approval`));
  return page(
    {
      title: `${code.flow_name} · ${code.node}`,
      back: { href: "#/code", label: t("Code review") },
      actions: code.approved_by
        ? button(t("Withdraw"), withdraw, { kind: "danger" })
        : button(t("Approve"), approve, { kind: "primary", icon: "check" }),
    },
    facts([
      [
        t("Status"),
        code.approved_by ? badge(t("Approved"), "success") : badge(t("Waiting"), "warning"),
      ],
      [t("Author"), code.author],
      [t("Approved by"), code.approved_by],
      [t("Added"), timeAgo(code.created_at)],
      [t("Hash"), h("code", { title: code.digest }, code.digest.slice(0, 12))],
    ]),
    code.source ? changesOf(code) : notice("info", t("No flow has this code, so it is not kept.")),
  );
}

function changesOf({ source, replaces }) {
  const lines = compare(replaces ? linesOf(replaces) : [], linesOf(source));
  const count = (kind) => lines.filter((line) => line.kind === kind).length;
  return section(
    {
      title: replaces ? t("Changes from the approved code") : t("New code"),
      actions: [badge(`+${count("added")}`, "success"), badge(`−${count("removed")}`, "danger")],
    },
    linesOf(source).some((line) => UNSEEN.test(line)) &&
      notice("warning", t("This code has invisible characters. They are marked below.")),
    h(".diff", stretchesOf(lines).map(stretch)),
  );
}

/** The lines, split wherever they pass from changed to unchanged or back. */
function stretchesOf(lines) {
  const all = [];
  for (const line of lines) {
    if (all.at(-1)?.[0].kind === line.kind) all.at(-1).push(line);
    else all.push([line]);
  }
  return all;
}

function stretch(lines) {
  const hidden = lines.slice(CONTEXT_LINES, -CONTEXT_LINES);
  if (lines[0].kind !== "same" || hidden.length < FEWEST_FOLDED) return lines.map(row);
  const label = t("Show {count} unchanged lines", { count: hidden.length });
  const onclick = () => fill(fold, hidden.map(row));
  const fold = h("div", h("button.diff-fold", { type: "button", onclick }, label));
  return [lines.slice(0, CONTEXT_LINES).map(row), fold, lines.slice(-CONTEXT_LINES).map(row)];
}

function row({ kind, before, after, text }) {
  const [tag, sign] = { added: ["ins", "+"], removed: ["del", "−"], same: ["code", ""] }[kind];
  const pieces = text.split(UNSEEN).map((piece, index) => (index % 2 ? marked(piece) : piece));
  return h(
    ".diff-line",
    { class: kind },
    h("i", before),
    h("i", after),
    h("i", sign),
    h(tag, pieces),
  );
}

function marked(character) {
  return h("mark", `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`);
}
