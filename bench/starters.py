"""Checks the starter flows of Langflow's releases, and runs those that need a model and the web.

    python -m bench.starters [RELEASE]...

A stand-in model calls each tool once, and a stand-in site answers for all of the web. Flows with
no code run in this process. The others run in a sandbox, through `flowpen run`, with no web.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import replace

from bench import peers
from bench.loopback import loopback_only
from flowpen import formats
from flowpen.files import SaveFile
from flowpen.llm import Answer, ToolCall
from flowpen.structured import first_json
from flowpen.tools.grants import Fetch
from flowpen.tools.services import SERVICES
from flowpen_worker.fetching import Fetcher
from tests.support import flows, outside, releases
from tests.support.model_server import ModelServer
from tests.support.web import Site, WebHost

WHEELS = {
    "1.0": "langflow-base==0.0.76",
    "1.3": "langflow-base==0.3.4",
    "1.6": "langflow-base==0.6.9",
    "1.9": "langflow-base==0.9.3",
}
_INSIDE = "--inside"
_FLOWPEN = [sys.executable, "-m", "flowpen_cli"]
_FILE = "data:,Sales rose by a tenth."
_SERVED = ("/html/", "/rss/", "/w/api.php", "/api/query", "/page/")
_OPEN_TO_ALL = {name for name, service in SERVICES.items() if not service.needs_key}
_COLUMNS = ("starters", "runnable", "with no lfx", "need only a model and the web", "ran")


def main(arguments: list[str]) -> int:
    names = [name for name in arguments if name != _INSIDE] or ["1.13", *WHEELS]
    folders = {name: _folder(name) for name in names}
    if _INSIDE not in arguments:
        command = loopback_only([sys.executable, "-m", "bench.starters", _INSIDE, *names])
        return subprocess.run(command).returncode
    with Site(outside.app) as site, ModelServer() as model, tempfile.TemporaryDirectory() as home:
        counts = {name: _count(folder, site, model, home) for name, folder in folders.items()}
    print("| Langflow |", " | ".join(_COLUMNS), "|")
    for name, count in counts.items():
        print(f"| {name} |", " | ".join(str(count[column]) for column in _COLUMNS), "|")
    return int(any(count[_COLUMNS[3]] != count["ran"] for count in counts.values()))


def _folder(release: str) -> Path:
    if release == "1.13":
        return peers.starter_flow("any").parent
    wheel = releases.install(f"starters of {release}", WHEELS[release])
    return wheel / "langflow/initial_setup/starter_projects"


def _count(folder: Path, site: Site, model: ModelServer, home: str) -> Counter[str]:
    environment = os.environ | {"FLOWPEN_DATA_DIR": home, "OPENAI_MODEL": "gpt-4o-mini"}
    environment |= {"OPENAI_API_KEY": model.api_key, "OPENAI_BASE_URL": model.base_url}

    def flowpen(*arguments: str | Path) -> Any:
        command = [*_FLOWPEN, *arguments, "--format", "json"]
        done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=home)
        return json.loads(done.stdout or json.dumps({"error": done.stderr}))

    count: Counter[str] = Counter()
    for report in flowpen("check", *sorted(folder.glob("*.json"))):
        path = Path(report["file"])
        needs = {need["kind"] for need in report["needs"] if need["name"] not in _OPEN_TO_ALL}
        is_native = report["runnable"] and "lfx" not in needs
        is_simple = is_native and needs <= {"model"} and not _lacks_a_key(path, report)
        fault = None if report["runnable"] else report["problems"][0]["message"]
        if is_simple:
            flow = formats.load(path.read_bytes()).lower()
            text = ["hello"] if flow.inputs else []
            files = {spec.name: _FILE for spec in flow.attachments if spec.title == "file"}
            if flow.graph.has_code():
                named = [f"-i{name}={value}" for name, value in files.items()]
                fault = flowpen("run", path, *text, *named)["error"]
            else:
                fault = asyncio.run(_run_here(flow, next(iter(text), None), files, site))
        facts = True, report["runnable"], is_native, is_simple, is_simple and not fault
        count.update(column for column, holds in zip(_COLUMNS, facts, strict=True) if holds)
        if fault:
            print(f"{path.stem}: {fault}", file=sys.stderr)
    return count


def _lacks_a_key(path: Path, report: dict[str, Any]) -> bool:
    """Whether custom code has a required password, which is for some other service."""
    custom = {node["id"] for node in report["nodes"] if node["runs_as"] == "custom"}
    return any(
        isinstance(field, dict) and field.get("password") and field.get("required")
        for node in json.loads(path.read_bytes())["data"]["nodes"]
        if node["id"] in custom
        for field in node["data"]["node"]["template"].values()
    )


class _Host(WebHost):
    async def call(self, request: Any, on_part: Any) -> Any:
        if isinstance(request, SaveFile):
            return {"id": "saved", "name": request.name}
        if isinstance(request, Fetch):
            url = urlsplit(request.url)
            path = url.path if url.path.startswith(_SERVED) else "/page/sun"
            request = replace(request, url=f"http://{self._sites[0]}{path}?{url.query}")
        return await super().call(request, on_part)


async def _run_here(flow: Any, text: str | None, files: dict[str, str], site: Site) -> Any:
    async with Fetcher() as fetcher:
        host = _Host(fetcher, [site], {}, b"")
        host.model = _model
        return (await flows.run(flow, text, inputs=files, host=host)).error


async def _model(request: Any, write: Any) -> Answer:
    if request.tools and all(turn.role != "tool" for turn in request.messages):
        calls = [
            ToolCall(f"call-{at}", tool.name, json.dumps(_example(tool.parameters)))
            for at, tool in enumerate(request.tools)
        ]
        return Answer("tool_calls", calls)
    schema = first_json(request.messages[0].content.partition("this schema")[2])
    write(json.dumps(_example(schema)) if schema else "An answer.")
    return Answer("stop")


def _example(schema: dict[str, Any]) -> Any:
    if "default" in schema and schema["default"] not in ("", [], None):
        return schema["default"]
    if "anyOf" in schema:
        return _example(schema["anyOf"][0])
    match schema.get("type"):
        case "object":
            return {name: _example(each) for name, each in schema.get("properties", {}).items()}
        case "array":
            return [_example(schema.get("items", {}))]
    return {"integer": 1, "number": 1, "boolean": True}.get(schema.get("type", ""), "site.example")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
