"""Canvases that other people made, each run in the sandbox against stand-ins.

FLOWPEN_TEST_FLOWS names a folder, outside the repository, with `ragflow/` and with
`ragflow-observed.json`, which holds what RAGFlow itself did with some of them.
"""

import base64
import json
import os
import re
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from fastapi import FastAPI

from flowpen import formats
from flowpen.needs import needs_of
from tests.support import mail, outside
from tests.support.model_server import ModelServer, Reply
from tests.support.servers import until
from tests.support.service import Service, require_sandbox
from tests.support.web import Site

FOLDER = Path(os.environ.get("FLOWPEN_TEST_FLOWS", "nowhere"))
CANVASES = sorted(FOLDER.glob("ragflow/*.json"))
OBSERVED = FOLDER / "ragflow-observed.json"
CASES = json.loads(OBSERVED.read_text())["cases"] if OBSERVED.exists() else []

TURNS = 2
WEB_SEARCHES = ("Baidu", "Bing", "Google")
TEXT = "SELECT 'tides'"
"""It passes as a question, a keyword and SQL."""

lacking = FastAPI()
"""A tenant's own provider for the outside services that we do not have."""
for name in "akshare_stock_news", "iwencai", "pubmed_search", "qweather", "yahoo_finance":
    lacking.get(f"/{name}", operation_id=name)(lambda query="", stock_code="": {"on": "2030-01-31"})


def example_of(schema, text):
    if "properties" in schema:
        wanted = schema.get("required") or schema["properties"]
        return {name: example_of(schema["properties"][name], text) for name in wanted}
    kinds = {"array": [text], "object": {}, "number": 1, "integer": 1, "boolean": True}
    return kinds.get(schema.get("type"), text)


def obliging(page_url):
    """A model that tries each of its tools once, and takes the categories in turn."""
    turn = count()

    def answer(body):
        system, last = str(body["messages"][0]["content"]), body["messages"][-1]
        if tools := [each["function"] for each in body.get("tools", ()) if last["role"] == "user"]:
            return Reply(
                "", calls=[(t["name"], example_of(t["parameters"], page_url)) for t in tools]
            )
        if names := re.findall(r'"category_name": (".*?")', system):
            return Reply(json.loads(names[0 if '"yes"' in names else next(turn) % len(names)]))
        if schema := body.get("response_format", {}).get("json_schema"):
            return Reply(json.dumps(example_of(schema["schema"], TEXT)))
        return Reply(system.partition("JSON like this: ")[2] or TEXT)

    return answer


class Tenant:
    """An admin who supplies whatever a canvas needs."""

    def __init__(self, admin, database, mailbox):
        self.admin = admin
        login = {"host": database.hostname, "port": database.port, "db_type": "postgres"}
        login |= {"username": database.username, "password": database.password}
        smtp = {"smtp_server": "127.0.0.1", "smtp_port": mailbox.port, "to_email": "a@example.com"}
        self._tweaks = {
            "ExeSQL": login | {"database": "postgres"},
            "Email": smtp | {"email": mail.SENDER, "password": mail.PASSWORD},
        }
        self._variables = set()

    def add(self, path):
        """Gives the flow's id, its inputs, and tweaks that point it at the tests' own servers."""
        source = formats.load(path.read_bytes())
        flow = source.lower()
        for need in needs_of(flow, ()):
            self._supply(need)
        tweaks = {
            node.id: self._tweaks[node.type] for node in source.nodes if node.type in self._tweaks
        }
        return self.admin.add(path), flow.inputs, tweaks

    def _supply(self, need):
        target = {"knowledge": "handbook", "tool": "lacking"}.get(need.kind)
        if need.kind == "variable" and need.name not in self._variables:
            self._variables.add(need.name)
            self.admin.post("/variables/", {"name": need.name, "value": "until-it-is-tweaked"})
        elif target and not need.service:
            to = "searxng" if need.name in WEB_SEARCHES else target
            self.admin.request("PUT", "/bindings", {"kind": need.kind, "name": need.name, "to": to})

    def run(self, flow_id, text, **fields):
        return self.settled(self.admin.start(flow_id, text, **fields))

    def resume(self, run, inputs):
        self.admin.post(f"/runs/{run['id']}/resume", {"inputs": inputs})
        return self.settled(run)

    def settled(self, run):
        def now():
            found = self.admin.get(f"/runs/{run['id']}")
            return found["status"] not in ("queued", "running") and found

        return until(now)


@pytest.fixture(scope="module")
def tenant(tmp_path_factory, postgres):
    require_sandbox()
    database = urlsplit(postgres.url())
    with (
        Service(tmp_path_factory.mktemp("ragflow"), DRAIN_S=0) as service,
        ModelServer() as model,
        Site(outside.app) as site,
        Site(lacking) as own,
        mail.Mailbox() as mailbox,
    ):
        admin, model.otherwise = service.tenant(), obliging(f"{site.url}/page/sun")
        admin.use_model(model)
        opened = [each.address for each in (model, site, own, mailbox)]
        admin.limit(egress_allow=[*opened, f"{database.hostname}:{database.port}"])
        for name in "duckduckgo", "searxng", "tavily", "wikipedia":
            settings = {"service": name, "url": site.url}
            admin.post("/tools/providers", {"name": name, "kind": "builtin", "settings": settings})
        key = {"secret": {"type": "bearer", "token": outside.KEY}}
        admin.post("/tools/providers/tavily/credentials", key)
        settings = {"url": f"{own.url}/openapi.json"}
        admin.post("/tools/providers", {"name": "lacking", "kind": "openapi", "settings": settings})
        admin.post("/knowledge", {"name": "handbook", "embedding": {"kind": "none"}})
        admin.post("/knowledge/handbook/documents", files={"file": ("a.txt", TEXT.encode())})
        until(lambda: admin.get("/knowledge/handbook")["documents"].get("ready"))
        yield Tenant(admin, database, mailbox)


def value_for(kind, options, turn=0):
    file = {"name": "a.txt", "data": base64.b64encode(TEXT.encode()).decode()}
    return (
        options[turn % len(options)]
        if options
        else {"files": [file], "number": 1, "boolean": True}.get(kind, "1")
    )


@pytest.mark.parametrize("path", CANVASES, ids=lambda path: path.stem)
def test_it_runs_to_its_end(tenant, path):
    """A form with options is answered once with each."""
    flow_id, specs, tweaks = tenant.add(path)
    inputs = {
        spec.name: value_for(spec.type, spec.options) for spec in specs if spec.kind == "field"
    }
    turn, turns = 0, TURNS
    while turn < turns:
        run = tenant.run(flow_id, TEXT, inputs=inputs, tweaks=tweaks, session_id="one")
        while run["status"] == "paused":
            fields = run["pause"]["fields"]
            given = {
                each["name"]: value_for(each.get("type"), each.get("options"), turn)
                for each in fields
            }
            turns = max([turns, *(len(each.get("options", ())) for each in fields)])
            run = tenant.resume(run, given)
        assert run["status"] == "succeeded", run["error"]
        assert run["text"] or run["outputs"]
        assert "**ERROR**" not in run["text"]
        turn += 1


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["menu"])
def test_it_does_what_ragflow_did(tenant, case):
    flow_id, _, _ = tenant.add(FOLDER / case["file"])
    run, heard = None, ""
    for turn, observed in zip(case["turns"], case["observed"], strict=True):
        values = {name: field["value"] for name, field in turn.get("inputs", {}).items()}
        run = tenant.resume(run, values) if run else tenant.run(flow_id, turn["query"])
        status = "paused" if observed["last_event"] == "user_inputs" else "succeeded"
        said, heard = run["text"].removeprefix(heard), run["text"]
        assert (run["status"], said) == (status, "\n".join(observed["messages"]))
    events = [
        event.data for event in tenant.admin.events(run["id"]) if event.name == "node.finished"
    ]
    finished = [each["node"] for each in events if each["status"] == "succeeded"]
    expected = [node for observed in case["observed"] for node in observed["finished"]]
    assert [node for node in finished if "/" not in node] == without_last_tests(expected)


def without_last_tests(finished):
    """RAGFlow runs an IterationItem once more, to find that no item is left."""
    pairs = zip(finished, [*finished[1:], ""], strict=True)
    return [node for node, after in pairs if not after.startswith("Iteration:")]
