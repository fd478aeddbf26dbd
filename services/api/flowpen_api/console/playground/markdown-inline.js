// The marks within a line of Markdown. Each span is bounded, so that time grows with the text.

import { h } from "../lib/dom.js";

const SPANS = new RegExp(
  [
    /\\(?<escaped>[\\`*_[\]()#|~<>!-])/,
    /`(?<code>[^`\n]{1,1000})`/,
    /!?\[(?<label>[^[\]\n]{0,300})\]\((?<target>[^\s()]{1,2000}(?:\([^\s()]{0,200}\))?)\)/,
    /\*\*(?<strong>[^\s*][^\n]{0,500}?\*?)\*\*/,
    /~~(?<struck>[^~\n]{1,500})~~/,
    /\*(?<starred>[^\s*][^*\n]{0,500})(?<!\s)\*/,
    /(?<!\w)_(?<lined>[^\s_][^_\n]{0,500})_(?!\w)/,
    /(?<bare>https?:\/\/[!#-'*-;=?-~]{0,2000}[\w/=])/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

export function inline(text) {
  const parts = [];
  let read = 0;
  for (const found of text.matchAll(SPANS)) {
    parts.push(text.slice(read, found.index), span(found[0], found.groups));
    read = found.index + found[0].length;
  }
  return [...parts, text.slice(read)];
}

function span(whole, { escaped, code, label, target, strong, struck, starred, lined, bare }) {
  if (escaped) return escaped;
  if (code) return h("code", code);
  if (strong) return h("strong", inline(strong));
  if (struck) return h("s", inline(struck));
  if (starred || lined) return h("em", inline(starred ?? lined));
  const href = target ?? bare;
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return whole;
  return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, label || href);
}
