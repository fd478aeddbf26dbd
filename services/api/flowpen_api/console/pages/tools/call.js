// Calls one tool, with a form made from its parameters.

import { api } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { formatDuration } from "../../lib/format.js";
import { t } from "../../lib/i18n.js";
import { dialog } from "../../ui/dialog.js";
import { jsonControl, standardControl } from "../../ui/form/controls.js";
import { form } from "../../ui/form.js";
import { icon } from "../../ui/icons.js";
import { badge, codeBlock } from "../../ui/page.js";

export function tryTool({ credentials }, route, { name, description, parameters }) {
  const result = h(".stack", { "aria-live": "polite" });
  const options = credentials.map((each) => h("option", { selected: each.default }, each.name));
  const credential = credentials.length > 1 && h("select", options);

  async function submit(values) {
    fill(result);
    const call = { tool: name, arguments: values, credential: credential ? credential.value : "" };
    const { parts, elapsed_ms } = await api.post(`${route}/call`, call);
    const took = t("Answered in {time}", { time: formatDuration(elapsed_ms) });
    fill(result, h(".row", badge(took, "success")), parts.map(shown));
    result.scrollIntoView({ block: "nearest" });
  }

  dialog(
    {
      title: name,
      hint: t("This is a real call, with whatever effects the tool has."),
      wide: true,
    },
    description && h("p.lines", description),
    credential && h("label.field", t("Credential"), credential),
    form({ schema: parameters, control: argumentControl, submit, label: t("Call") }),
    result,
  );
}

function argumentControl(schema, value, options) {
  // The schema may be recursive, so a form of its nested objects would never end.
  if (schema.properties) return jsonControl({ "x-placeholder": "{ }" }, value, options);
  // A switch cannot be left unset, and would send false.
  const isOpen = schema.type === "boolean" && schema.default == null && !options.required;
  return isOpen ? standardControl({ enum: [true, false] }, value, options) : null;
}

function shown(part) {
  if (part.type !== "file" || !part.data)
    return codeBlock(part.text ?? part.value ?? part.url ?? part);
  // Without its own type, a browser saves the file and never opens it as a page of ours.
  const bytes = Uint8Array.from(atob(part.data), (character) => character.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  return h(".row", h("a.button", { href, download: part.name }, icon("download"), part.name));
}
