// A node's icon and colour, guessed from its type's name so that a new component needs no entry.

const LOOKS = [
  [/agent/, "spark", "violet"],
  [/rout|switch|if.?else|condition|classif|categor/, "branch", "warning"],
  [/^map$|loop|iteration/, "loop", "info"],
  [/retriev|knowledge|embed|vector|citation/, "book", "teal"],
  [/model|llm|generate|extract_param|parameter.?extract|structured/, "spark", "violet"],
  [/^ask$|human|fillup/, "people", "warning"],
  [/input|start|begin|webhook/, "input", "success"],
  [/reply|answer|output|^message$|^end$/, "chat", "info"],
  [/code|python|function|custom/, "code", "neutral"],
  [/history|memory|remember|sql/, "database", "teal"],
  [/http|url|request|search|page|wiki|arxiv/, "globe", "teal"],
  [/tool|mcp|calcul/, "tool", "teal"],
  [/time|date/, "clock", "teal"],
  [/assign|variable/, "variable", "neutral"],
  [/file|document/, "file", "neutral"],
  [/text|prompt|templ|jinja|pars/, "text", "neutral"],
];

export function lookOf({ type, runs_as }) {
  const fallback = [null, runs_as === "custom" ? "code" : "package", "neutral"];
  const [, icon, tone] = LOOKS.find(([pattern]) => pattern.test(type.toLowerCase())) ?? fallback;
  return { icon, tone };
}

/** A node that runs on lfx has code only if that is not one of Langflow's own. */
export const isCustom = ({ runs_as, code }) =>
  runs_as === "custom" || (runs_as === "lfx" && Boolean(code));
