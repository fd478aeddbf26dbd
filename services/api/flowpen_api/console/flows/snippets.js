// Code that calls a flow, ready to paste.

import { api, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { dialog } from "../ui/dialog.js";
import { codeBlock } from "../ui/page.js";
import { tabs } from "../ui/tabs.js";

const SAMPLES = {
  number: 1,
  integer: 1,
  boolean: true,
  object: {},
  list: [],
  files: [],
  file: "FILE_ID",
};

export async function showSnippets(flowId) {
  const body = sampleBody(await api.get(path`/flows/${flowId}/interface`));
  const base = `${location.origin}/api/v1`;
  const snippets = {
    curl: [t("Waits for the run, and answers in Langflow's shape."), curl(base, flowId, body)],
    python: [t("Starts a run, and prints the reply as it is written."), python(base, flowId, body)],
    mcp: [t("Gives an MCP client the key's flows as tools."), mcp(base)],
  };
  const place = h(".stack");
  const show = (name) => fill(place, h("p.muted", snippets[name][0]), codeBlock(snippets[name][1]));
  show("curl");
  dialog(
    {
      title: t("Call this flow"),
      hint: t("It takes an API key. An admin can make one that runs only this flow."),
      wide: true,
    },
    tabs({ curl: "curl", python: "Python", mcp: "MCP" }, "curl", show),
    place,
  );
}

function sampleBody({ is_chat, inputs }) {
  const sample = (spec) => spec.default ?? spec.options[0] ?? SAMPLES[spec.type] ?? "text";
  const named = Object.fromEntries(inputs.map((spec) => [spec.name, sample(spec)]));
  return { ...(is_chat && { input_value: "Hello" }), ...(inputs.length && { inputs: named }) };
}

function curl(base, flowId, body) {
  return `curl ${base}/run/${flowId} \\
  -H "x-api-key: $FLOWPEN_KEY" \\
  -H 'content-type: application/json' \\
  -d '${JSON.stringify(body).replaceAll("'", "'\\''")}'`;
}

function python(base, flowId, body) {
  return `import json
import os

import httpx

headers = {"x-api-key": os.environ["FLOWPEN_KEY"]}
body = ${asPython({ flow_id: flowId, ...body })}

with httpx.Client(base_url="${base}", headers=headers, timeout=60) as client:
    run = client.post("/runs", json=body).raise_for_status().json()
    with client.stream("GET", f"/runs/{run['id']}/events") as events:
        for line in events.iter_lines():
            if line.startswith("event: "):
                event = line[7:]
            elif line.startswith("data: ") and event == "token":
                print(json.loads(line[6:])["text"], end="", flush=True)
    run = client.get(f"/runs/{run['id']}").json()
    print("\\n", run["status"], run["error"] or run["outputs"])`;
}

function mcp(base) {
  const flowpen = {
    type: "http",
    url: `${base}/mcp/streamable`,
    headers: { "x-api-key": "YOUR_KEY" },
  };
  return { mcpServers: { flowpen } };
}

function asPython(value) {
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (Array.isArray(value)) return `[${value.map(asPython).join(", ")}]`;
  if (typeof value !== "object") return JSON.stringify(value);
  const pairs = Object.entries(value).map(([key, each]) => `${asPython(key)}: ${asPython(each)}`);
  return `{${pairs.join(", ")}}`;
}
