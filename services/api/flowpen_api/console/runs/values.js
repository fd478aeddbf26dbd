// Named values, such as a node's outputs.

import { h } from "../lib/dom.js";
import { codeBlock } from "../ui/page.js";

const LONGEST_SHOWN = 50_000;

export function valueList(values) {
  const entry = ([name, value]) => {
    const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
    const shown = text.length > LONGEST_SHOWN ? `${text.slice(0, LONGEST_SHOWN)}…` : text;
    const line = typeof value === "string" ? value : JSON.stringify(value);
    const isShort = line.length < 100 && !line.includes("\n");
    return [h("dt", name), h("dd", isShort ? h("code", line || '""') : codeBlock(shown))];
  };
  return h("dl.values", Object.entries(values).map(entry));
}
