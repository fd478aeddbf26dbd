"""The kinds of run. Each has a token as its text and its session, and says how it must end."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from bench.systems import Flowpen
from bench.ways import ECHO, WAYS, StoredFlow, Way, events, new_tenant, saying

_TIMEOUT_S = 0.2


class Ending(NamedTuple):
    status: str
    error: str | None = None
    text: str | None = None
    """None for a run that may be stopped at any point."""


class Tenant:
    """`hurried` belongs to another, whose runs have little time."""

    def __init__(self, server: Flowpen, hurried: StoredFlow) -> None:
        self.client = client = new_tenant(server).limit(max_requests_per_s=100_000)
        self.hurried = hurried
        self.echo = client.store("echo", ECHO)
        self.custom = client.store("custom", _python("return text"))
        self.slow = client.store("slow", _python("time.sleep(0.05); return text"))
        self.endless = client.store("endless", _python("time.sleep(600)"))
        self.raising = client.store("raising", _python("raise ValueError(text)"))
        self.crashing = client.store("crashing", _python("os._exit(1)"))


def hurried_flow(server: Flowpen) -> StoredFlow:
    client = new_tenant(server).limit(run_timeout_s=_TIMEOUT_S)
    return client.store("endless", _python("time.sleep(600)"))


def _python(line: str) -> dict[str, Any]:
    code = f"import os, time\ndef main(text): {line}"
    node = {"use": "python", "code": code, "with": {"text": "{{ ask.message }}"}}
    return {"code": node} | saying("{{ code.result }}")


def _answered(reply: str, token: str) -> Ending:
    if reply != token:
        raise RuntimeError(f"{token} was answered with {reply[:200]!r}")
    return Ending("succeeded", text=token)


def _plain(way: Way, tenant: Tenant, token: str) -> Ending:
    return _answered(way(tenant.echo, token, token), token)


def _custom(tenant: Tenant, token: str) -> Ending:
    return _answered(tenant.custom.http(token, token), token)


def _dropped_reader(tenant: Tenant, token: str) -> Ending:
    """The run goes on, and a second reader hears all of it."""
    run_id = tenant.slow.start(token, token)
    _hang_up(tenant.slow, run_id)
    *_, run = tenant.slow.follow(run_id)
    return _answered(run["text"], token)


def _cancel(tenant: Tenant, token: str, *, once_started: bool) -> Ending:
    run_id = tenant.endless.start(token, token)
    if once_started:
        _hang_up(tenant.endless, run_id)
    tenant.client.call("POST", f"/api/v1/runs/{run_id}/cancel")
    return Ending("cancelled", "cancelled")


def _dropped_caller(tenant: Tenant, token: str) -> Ending:
    """In OpenAI's API, to hang up is to cancel."""
    with closing(tenant.endless.complete(token, token, stream=True)) as answer:
        next(events(answer))
    list(tenant.endless.follow(answer.headers["x-run-id"]))
    return Ending("cancelled", "cancelled")


def _failure(flow_name: str, code: str, tenant: Tenant, token: str) -> Ending:
    flow: StoredFlow = getattr(tenant, flow_name)
    list(flow.follow(flow.start(token, token)))
    return Ending("failed", code)


def _hang_up(flow: StoredFlow, run_id: str) -> None:
    with closing(flow.client.open("GET", f"/api/v1/runs/{run_id}/events")) as answer:
        answer.readline()


Kind = Callable[[Tenant, str], Ending]
SHARES: dict[Kind, int] = {
    partial(_plain, WAYS["HTTP"]): 65,
    **{partial(_plain, WAYS[name]): 5 for name in ("SSE", "MCP", "OpenAI", "Dify")},
    _custom: 6,
    _dropped_reader: 2,
    partial(_cancel, once_started=False): 1,
    partial(_cancel, once_started=True): 1,
    _dropped_caller: 2,
    partial(_failure, "hurried", "timeout"): 1,
    partial(_failure, "raising", "component_error"): 1,
    partial(_failure, "crashing", "crashed"): 1,
}
"""Out of a hundred runs."""
