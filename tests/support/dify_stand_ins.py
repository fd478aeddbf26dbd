"""Runs Dify apps in a real sandbox, and answers all that they call in this process."""

import base64
import json
import re

import httpx2
import msgspec
from msgspec.structs import replace

from flowpen.files import File
from flowpen.knowledge.requests import Hit, Search
from flowpen.llm import ChatRequest, Speak, Transcribe
from flowpen.needs import needs_of
from flowpen.structured import first_json
from flowpen.tools.grants import Fetch, Grant, Head, ReadContent
from flowpen.tools.openapi.reading import read_document
from flowpen.tools.providers.openapi import OpenApi
from flowpen_sandbox.libraries import GUEST_MODULES
from flowpen_sandbox.limits import Limits
from tests.support import outside
from tests.support.flows import ScriptedHost, job

_TOOLS = "https://tools.example"
_SERVICES = ("/search", "/w/api.php", "/api/query")
_SAMPLES = {"string": "tides", "number": 1, "integer": 1, "boolean": True}
_URL = "https://pages.example/tides"
_RESULT = f'<div class="result"><a class="result__a" href="{_URL}">Tides</a></div>'


def example_of(schema, keys):
    """An object of no stated shape gets the keys that the instructions show."""
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("type") == "array":
        return [example_of(schema.get("items", {}), keys)]
    if schema.get("type") == "object":
        shapes = schema.get("properties") or {key: {} for key in keys}
        return {name: example_of(each, keys) for name, each in shapes.items()}
    return _SAMPLES.get(str(schema.get("type")), "tides")


def example_inputs(flow):
    """Text is JSON if its field is named so, and likewise an address."""

    def value(spec):
        if spec.type in ("file", "files"):
            kind = next(iter(spec.accepts), "document")
            name = {"image": "a.png", "audio": "a.mp3", "video": "a.mp4"}.get(kind, "a.txt")
            name = f"a{kind}" if kind.startswith(".") else name
            file = File(name, data=outside.PNG if kind == "image" else b'"Tides"')
            return msgspec.to_builtins(file)
        name = f"{spec.name} {spec.title}".lower()
        text = '{"a": "tides"}' if "json" in name else _URL if "url" in name else "tides"
        plain = {"text": text[: spec.max_length or None], "object": {}}.get(spec.type, 1)
        return spec.options[0] if spec.options else plain

    fields = [spec for spec in flow.inputs if spec.kind != "chat" and spec.default is None]
    return {spec.name: value(spec) for spec in fields}


def _without_sleep(flow):
    """Apps sleep for many seconds to spare the services that they call."""

    def hurried(graph):
        nodes = [
            replace(
                node,
                code=node.code and node.code.replace("time.sleep(", "("),
                body=node.body and hurried(node.body),
            )
            for node in graph.nodes
        ]
        return replace(graph, nodes=tuple(nodes))

    return replace(flow, graph=hurried(flow.graph))


def _as_mcp_server(message):
    """One with no tools."""
    if "id" not in message:
        return httpx2.Response(202)
    about = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
    about["serverInfo"] = {"name": "stand-in", "version": "1"}
    results = {"initialize": about, "tools/list": {"tools": []}}
    unknown = {"error": {"code": -32601, "message": "Method not found"}}
    answer = {"result": results[message["method"]]} if message["method"] in results else unknown
    return httpx2.Response(200, json={"jsonrpc": "2.0", "id": message["id"], **answer})


class StandIns(ScriptedHost):
    """`said` holds what a model says, by its name or under `llm`, and what a `tool` answers."""

    def __init__(self, flow, said=()):
        super().__init__(self._model)
        self.flow, self.said = flow, dict(said)
        self.needs = needs_of(flow, GUEST_MODULES)

    async def run(self, tenants, text, inputs):
        keys = {need.name: "a-key" for need in self.needs if need.kind == "variable"}
        work = job(_without_sleep(self.flow), text, inputs, keys)
        for need in self.needs:
            if need.kind == "tool" and not need.optional:
                service = Grant("builtin", {"service": need.service, "url": _TOOLS}, _TOOLS)
                work.grants[need.name] = service if need.service else Grant("openapi", {}, _TOOLS)
        async with tenants.pool.held("dify", limits := Limits()) as sandbox:
            self.outcome = await sandbox.execute(work, self, limits, tenants.dial)
        return self

    async def call(self, request, on_part):
        match request:
            case Search():
                hit = Hit("1", "Tides turn.", "a.txt", "2", "sea", "3", "", 0, 1.0, 1.0, 1.0)
                return [msgspec.to_builtins(hit)]
            case ReadContent(provider):
                return base64.b64encode(self._described(provider)).decode()
            case Speak():
                return base64.b64encode(b"ID3").decode()
            case Transcribe():
                return "Tides turn."
            case Fetch():
                answer = await self._fetch(request)
                on_part(Head(answer.status_code, list(answer.headers.items())))
                return on_part(answer.content)
        return await super().call(request, on_part)

    async def _model(self, request: ChatRequest, write):
        instructions, _, asked = request.messages[0].content.partition("of this schema: ")
        keys = re.findall(r'"(\w+)"\s*:', instructions) or ["answer"]
        usual = json.dumps(example_of(first_json(asked) or {"type": "object"}, keys))
        write(self.said.get(request.model.name, self.said.get("llm", usual)))
        return "stop"

    async def _fetch(self, request):
        url = httpx2.URL(request.url)
        if url.path in _SERVICES:
            async with httpx2.AsyncClient(transport=httpx2.ASGITransport(outside.app)) as http:
                headers = {"authorization": f"Bearer {outside.KEY}"}
                return await http.request(
                    request.method, url, content=request.body, headers=headers
                )
        if url.path == "/html/":
            return httpx2.Response(200, html=_RESULT * 5)
        if url.path.endswith("/sse") and request.method == "GET":
            return httpx2.Response(405)
        if b'"jsonrpc"' in request.body:
            return _as_mcp_server(json.loads(request.body))
        return httpx2.Response(200, text=self.said.get("tool", json.dumps({"url": _URL})))

    def _described(self, provider):
        """A plugin or an API that the app names is an API that takes whatever it is given."""
        paths = {}
        for node in self.flow.graph.walk():
            if node.params.get("provider") == provider and node.component in (
                "call_tool",
                "toolset",
            ):
                given = node.params | node.inputs
                name = given.get("tool") or given["only"][0]
                values = given.get("arguments", given.get("fixed"))
                if node.component == "toolset":
                    values = getattr(values, "fields", values)[name]
                names = getattr(values, "fields", getattr(values, "value", values))
                schema = {"type": "object", "properties": {each: {} for each in names}}
                if name in paths:
                    schema["properties"] |= paths[name]["properties"]
                paths[name] = schema
        operations = {
            f"/call/{name}": {
                "post": {
                    "operationId": name,
                    "requestBody": {"content": {"application/json": {"schema": schema}}},
                }
            }
            for name, schema in paths.items()
        }
        document = {"openapi": "3.1.0", "servers": [{"url": _TOOLS}], "paths": operations}
        return msgspec.json.encode(read_document(json.dumps(document).encode(), OpenApi())[1])
