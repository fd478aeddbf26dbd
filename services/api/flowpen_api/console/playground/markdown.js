// Turns Markdown into elements. HTML stays text, and an image becomes a link, so that what a model
// writes can neither run nor call anywhere.

import { h } from "../lib/dom.js";
import { codeBlock } from "../ui/page.js";
import { inline } from "./markdown-inline.js";

const MAX_DEPTH = 8;
const FENCE = /^ {0,3}(`{3,}|~{3,})/;
const HEADING = /^ {0,3}(#{1,6}) (.*)/;
const RULE = /^ {0,3}(-{3,}|\*{3,}|_{3,}) *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^ {0,3}(?:[-*+]|(\d{1,9})[.)]) {1,4}/;

export function markdown(text) {
  return h(".markdown", blocks(text.split(/\r?\n/), 0));
}

function blocks(lines, depth) {
  if (depth > MAX_DEPTH) return h("p", lines.join("\n"));
  const found = [];
  for (let at = 0; at < lines.length; ) {
    if (!lines[at].trim()) {
      at++;
      continue;
    }
    const [element, next] = (readerAt(lines, at) ?? paragraph)(lines, at, depth);
    found.push(element);
    at = next;
  }
  return found;
}

/** Each reader gives its element, and the number of the line after it. */
function readerAt(lines, at) {
  const line = lines[at];
  if (FENCE.test(line)) return fenced;
  if (HEADING.test(line)) return heading;
  if (RULE.test(line)) return () => [h("hr"), at + 1];
  if (QUOTE.test(line)) return quote;
  if (ITEM.test(line)) return list;
  const below = lines[at + 1] ?? "";
  return line.includes("|") && below.includes("-") && below.includes("|") && /^[-:| ]+$/.test(below)
    ? table
    : null;
}

function endOf(lines, start, belongs) {
  let end = start;
  while (end < lines.length && belongs(lines[end], end)) end++;
  return end;
}

function paragraph(lines, at) {
  const end = endOf(lines, at + 1, (line, index) => line.trim() && !readerAt(lines, index));
  return [h("p", inline(lines.slice(at, end).join("\n"))), end];
}

function fenced(lines, at) {
  const [, mark] = FENCE.exec(lines[at]);
  const end = endOf(lines, at + 1, (line) => !line.trimStart().startsWith(mark));
  return [codeBlock(lines.slice(at + 1, end).join("\n")), end + 1];
}

function heading(lines, at) {
  const [, marks, text] = HEADING.exec(lines[at]);
  return [h(marks.length < 3 ? "h3" : "h4", inline(text)), at + 1];
}

function quote(lines, at, depth) {
  const end = endOf(lines, at, (line) => QUOTE.test(line));
  const inner = lines.slice(at, end).map((line) => line.replace(QUOTE, ""));
  return [h("blockquote", blocks(inner, depth + 1)), end];
}

function list(lines, first, depth) {
  const [, start] = ITEM.exec(lines[first]);
  const isItem = (line = "") => ITEM.test(line) && Boolean(ITEM.exec(line)[1]) === Boolean(start);
  const items = [];
  let at = first;
  while (isItem(lines[at])) {
    const [{ length: width }] = ITEM.exec(lines[at]);
    const indent = " ".repeat(lines[at].search(/\S/) + 2);
    const end = endOf(lines, at + 1, (line) => !line.trim() || line.startsWith(indent));
    const rest = lines
      .slice(at + 1, end)
      .map((line) => line.slice(Math.min(width, line.search(/\S|$/))));
    items.push(h("li", blocks([lines[at].slice(width), ...rest], depth + 1)));
    at = end;
  }
  return [h(start ? "ol" : "ul", { start }, items), at];
}

function table(lines, at) {
  const end = endOf(lines, at + 2, (line) => line.includes("|"));
  const row = (line, tag) => {
    const cells = line
      .trim()
      .replace(/^\||\|$/g, "")
      .split(/(?<!\\)\|/);
    return h(
      "tr",
      cells.map((cell) => h(tag, inline(cell.trim()))),
    );
  };
  const body = lines.slice(at + 2, end).map((line) => row(line, "td"));
  return [h(".table", h("table", h("thead", row(lines[at], "th")), h("tbody", body))), end];
}
