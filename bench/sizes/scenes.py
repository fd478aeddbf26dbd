"""What is made large, and the jobs that are done at that size. Each job checks its answer."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator, Sized
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any
from uuid import uuid4

from bench.flow_lists import CALLS, store_flows
from bench.peers import clean_environment
from bench.sizes.seeding import copy_rows
from bench.systems import SECRET, Flowpen
from bench.ways import ECHO, WAYS, Client, StoredFlow, Way, chat_flow, new_tenant, saying


@dataclass(frozen=True)
class Job:
    name: str
    do: Callable[[], object]
    grows: bool = False
    """Whether ten times the size is ten times the work. If not, it should be the same work."""
    repeats: bool = True


@dataclass(frozen=True)
class Scene:
    size: int
    jobs: Callable[[Flowpen, int], Iterator[Job]]


def _nodes(server: Flowpen, size: int) -> Iterator[Job]:
    sources = ["ask.message", *(f"n{index}.text" for index in range(size - 2))]
    chain = {
        f"n{index}": {"use": "text", "with": {"text": f"{{{{ {source} }}}}."}}
        for index, source in enumerate(sources[:-1])
    }
    nodes = chain | saying(f"{{{{ {sources[-1]} }}}}")
    return _everywhere(server, nodes, "Hi" + "." * len(chain))


def _items(server: Flowpen, size: int) -> Iterator[Job]:
    numbers = {"use": "python", "code": f"def main(): return list(range({size}))"}
    each = {"use": "map", "with": {"items": "{{ numbers.result }}"}}
    each["nodes"] = saying("{{ ask.message }} {{ each.item }}")
    each["nodes"]["say"]["with"]["store"] = False
    reply = "\n".join(f"Hi {number}" for number in range(size))
    return _everywhere(server, {"numbers": numbers, "each": each}, reply)


def _message(server: Flowpen, size: int) -> Iterator[Job]:
    # A large body counts as many requests.
    flow = new_tenant(server).limit(max_requests_per_s=100_000).store("echo", ECHO)
    text = ('A line with "quotes" in it.\n' * size)[: size - 1] + "."
    return _runs(flow, text, text, grows=True)


def _flows(server: Flowpen, size: int) -> Iterator[Job]:
    client = Client(server, server.key)
    yield Job("Store them", partial(store_flows, server, size), grows=True, repeats=False)
    flow, names = client.store("echo", ECHO), (f"more-{n}" for n in count())
    server.start([])
    for name, path in CALLS.items():
        # A search reads every name, and a page counts them all.
        yield Job(name, partial(client.get, f"/api/v1{path}"), grows=True)
    yield Job("OpenAI's models", lambda: _count(client.get("/v1/models")["data"], size + 1), True)
    tools = partial(_tools, client, size + 1)
    yield Job("MCP's tools, after a start", tools, grows=True, repeats=False)
    yield Job("MCP's tools", tools, grows=True)
    yield from _runs(flow, "Hi", "Hi")
    yield Job("Store one more", lambda: client.store(next(names), ECHO))
    yield Job(
        "Store one, and call it over MCP", lambda: client.store(next(names), ECHO).mcp("", "")
    )


def _stored_runs(server: Flowpen, size: int) -> Iterator[Job]:
    """One flow has nearly all the runs, each with its events, message, turn and conversation."""
    client = new_tenant(server)
    busy, rare = client.store("busy", ECHO), client.store("rare", ECHO)
    busy.dify("Hi", "ann")
    rare.http("Hi", "rare")
    for table in "runs", "run_events", "messages", "turns", "conversations":
        copy_rows(server, table, size)
    yield Job("Start", partial(server.start, []), repeats=False)
    yield from _runs(busy, "Hi", "Hi")
    yield Job("Ten idle seconds", partial(time.sleep, 10), repeats=False)
    runner, stranger, one = busy.runner, client.runner(busy.id), "session-00000001"
    for name, asker, path, expected in (
        ("The newest runs", client, "/runs", 20),
        ("A rare flow's runs", client, f"/runs?flow_id={rare.id}", 1),
        ("Failed runs", client, "/runs?status=failed", 0),
        ("A flow's failed runs", client, f"/runs?flow_id={busy.id}&status=failed", 0),
        ("A rare flow's successes", client, f"/runs?flow_id={rare.id}&status=succeeded", 1),
        ("A session's runs", client, f"/runs?session_id={one}", 1),
        ("A session's, as a runner", runner, f"/runs?flow_id={busy.id}&session_id={one}", 1),
        ("A new runner's runs", stranger, "/runs", 0),
        ("The newest messages", runner, "/monitor/messages", 100),
        ("A flow's messages", runner, f"/monitor/messages?flow_id={busy.id}", 100),
        ("A session's messages", runner, f"/monitor/messages?session_id={one}", 1),
        ("The newest sessions", runner, "/monitor/messages/sessions", 100),
    ):
        yield Job(name, partial(_list, asker, f"/api/v1{path}", expected))
    yield Job("Dify's conversations", partial(runner.get, "/v1/conversations?user=ann"))
    yield Job("RAGFlow's sessions", partial(runner.get, f"/api/v1/agents/{busy.id}/sessions"))
    yield Job("Usage", partial(client.get, f"/api/v1/tenants/{client.tenant_id}/usage"))
    yield Job("Workers", partial(Client(server, SECRET).get, "/api/v1/workers"))
    yield Job("Metrics", lambda: Client(server, SECRET).open("GET", "/metrics").read())
    paths = (f"/api/v1/flows/{busy.id}/messages?session_id=session-{n:08}" for n in count(2))
    yield Job("Delete a session", lambda: client.call("DELETE", next(paths)))
    spare = (client.store(f"spare-{n}", ECHO).id for n in count())
    yield Job(
        "Store and delete a flow", lambda: client.call("DELETE", f"/api/v1/flows/{next(spare)}")
    )


def _conversation(server: Flowpen, size: int) -> Iterator[Job]:
    def recalling(name: str, limit: int) -> StoredFlow:
        past = {"use": "history", "with": {"limit": limit}}
        total = {"use": "python", "code": "def main(rows): return len(rows)"}
        total["with"] = {"rows": "{{ past.list }}"}
        return client.store(name, {"past": past, "total": total} | saying("{{ total.result }}"))

    client = new_tenant(server)
    flow = recalling("recall", size)
    flow.http("Hi", "long")
    copy_rows(server, "messages", size, own_sessions=False)
    server.start([])
    for name in "HTTP", "SSE", "MCP", "OpenAI":
        recall = partial(_ask, WAYS[name], flow, "Hi", str(size), "long")
        yield Job(f"Recall all, {name}", recall, grows=True)
    body = {"input_value": "Hi", "session_id": "long", "tweaks": {"past": {"limit": 20}}}
    yield Job("Recall twenty", partial(client.call, "POST", f"/api/v1/run/{flow.id}", body))
    path = f"/api/v1/flows/{flow.id}/messages?session_id=long"
    yield Job("List the newest", partial(_list, client, f"{path}&limit=20", 20))
    most = min(size, 10_000)
    yield Job("List all", partial(_list, client, f"{path}&limit={most}", most), grows=True)
    yield Job("Delete it", partial(client.call, "DELETE", path), grows=True, repeats=False)


def _tenants(server: Flowpen, size: int) -> Iterator[Job]:
    flows: list[StoredFlow] = []

    def sign_up() -> None:
        flows.extend(new_tenant(server).store("echo", ECHO) for _ in range(size))

    def take_turns() -> None:
        ways = list(WAYS.values())
        for number, flow in enumerate(flows):
            _ask(ways[number % len(ways)], flow, flow.id, flow.id)

    yield Job("Make each, with a flow", sign_up, grows=True, repeats=False)
    yield Job("A run of each, by turns", take_turns, grows=True, repeats=False)
    yield from _runs(flows[0], "Hi", "Hi")
    yield Job("List them", partial(Client(server, SECRET).get, "/api/v1/tenants"), grows=True)


def _everywhere(server: Flowpen, nodes: dict[str, Any], reply: str) -> Iterator[Job]:
    client, names = new_tenant(server), (f"copy-{n}" for n in count())
    yield Job("Store it", lambda: client.store(next(names), nodes), grows=True)
    yield from _runs(client.store("large", nodes), "Hi", reply, grows=True)
    (file := server.home / "large.json").write_text(json.dumps(chat_flow("large", nodes)))
    command = server.run_command(file, "Hi")
    environment = clean_environment(server.home) | server.settings()
    run = partial(subprocess.check_output, command, env=environment, text=True)
    yield Job("Run, CLI", lambda: _same(run(), f"{reply}\n"), grows=True)


def _runs(flow: StoredFlow, text: str, reply: str, *, grows: bool = False) -> Iterator[Job]:
    for name, way in WAYS.items():
        yield Job(f"Run, {name}", partial(_ask, way, flow, text, reply), grows)


def _ask(way: Way, flow: StoredFlow, text: str, reply: str, session: str = "") -> None:
    _same(way(flow, text, session or str(uuid4())), reply)


def _tools(client: Client, expected: int) -> None:
    tools = (page := client.mcp("tools/list"))["tools"]
    while cursor := page.get("nextCursor"):
        tools += (page := client.mcp("tools/list", cursor=cursor))["tools"]
    _count(tools, expected)


def _list(client: Client, path: str, expected: int) -> None:
    _count(client.get(path), expected)


def _count(found: Sized, expected: int) -> None:
    _same(len(found), expected)


def _same(found: object, expected: object) -> None:
    if found != expected:
        raise RuntimeError(f"the answer was {found!r:.300}, not {expected!r:.300}")


SCENES = {
    "nodes": Scene(500, _nodes),
    "items": Scene(10_000, _items),
    "message": Scene(10_000_000, _message),
    "flows": Scene(10_000, _flows),
    "runs": Scene(1_000_000, _stored_runs),
    "conversation": Scene(10_000, _conversation),
    "tenants": Scene(1_000, _tenants),
}
