// Forms for a flow's inputs, and the way that files get to a run.

import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { can } from "../lib/session.js";
import { form } from "../ui/form.js";

const SCHEMAS = {
  text: { type: "string", format: "multiline" },
  number: { type: "number" },
  integer: { type: "integer" },
  boolean: { type: "boolean" },
  object: { format: "json" },
  list: { format: "json" },
  file: { format: "file" },
  files: { format: "file", multiple: true },
};

/** What `fieldsOf` or `form` takes for these inputs. `values` go before their defaults. */
export function inputFields(specs, values = {}) {
  const property = ({ name, title, type = "text", options = [], accepts = [] }) => [
    name,
    { ...(options.length ? { enum: options } : SCHEMAS[type]), title: title || name, accepts },
  ];
  const first = specs.map((spec) => [spec.name, values[spec.name] ?? spec.default ?? undefined]);
  return {
    schema: {
      properties: Object.fromEntries(specs.map(property)),
      required: specs.filter((spec) => spec.required).map((spec) => spec.name),
    },
    values: Object.fromEntries(first),
    control: (schema, _value, options) =>
      schema.format === "file" ? fileControl(schema, options) : undefined,
  };
}

export function inputForm(specs, { values, submit, label }) {
  const send = async (given) => submit(await withFilesSent(given));
  const element = form({ ...inputFields(specs, values), submit: send, label });
  element.classList.add("input-form");
  element.querySelector("[autofocus]")?.removeAttribute("autofocus");
  return element;
}

export function acceptOf(accepts) {
  if (accepts.includes("document")) return null;
  return accepts.map((kind) => (kind.startsWith(".") ? kind : `${kind}/*`)).join() || null;
}

/** The same values, with each chosen file in a form that the API takes. */
export async function withFilesSent(values) {
  const sent = (value) => {
    if (value instanceof File) return send(value);
    return Array.isArray(value) && value[0] instanceof File ? Promise.all(value.map(send)) : value;
  };
  const pairs = Object.entries(values).map(async ([name, value]) => [name, await sent(value)]);
  return Object.fromEntries(await Promise.all(pairs));
}

function fileControl({ multiple, accepts }, { required }) {
  const element = h("input", { type: "file", multiple, required, accept: acceptOf(accepts) });
  return {
    element,
    read: () => (multiple && element.files.length ? [...element.files] : element.files[0]),
  };
}

/** A runner cannot store files, so its own travel within the request. */
async function send(file) {
  if (can("member")) return (await api.upload("/api/v2/files", file)).id;
  const reader = new FileReader();
  await new Promise((onload, onerror) =>
    Object.assign(reader, { onload, onerror }).readAsDataURL(file),
  );
  return { name: file.name, data: reader.result.split(",")[1] ?? "" };
}
