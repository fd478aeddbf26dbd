// What formats are called, and how a problem is put.

import { h } from "../lib/dom.js";
import { asSentence } from "../lib/format.js";
import { withCode } from "../ui/form/fields.js";

const FORMATS = { flowpen: "Flowpen", langflow: "Langflow", dify: "Dify", ragflow: "RAGFlow" };

export const formatName = (format) => FORMATS[format] ?? format;

/** `nameOf` gives what stands for a node: its title, or a link to it. */
export function problemList(problems, nameOf = (id) => h("strong", id)) {
  const item = ({ node, message }) =>
    h("li", node && [nameOf(node), ": "], withCode(node ? message : asSentence(message)));
  return h("ul.problems", problems.map(item));
}
