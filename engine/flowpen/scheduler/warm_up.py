"""Prepares a process for quick runs, with no tenant data."""

import asyncio
from collections.abc import Callable
from typing import Any

from flowpen import registry
from flowpen.flow import Edge, Flow, Graph, Node, Ref, Template
from flowpen.host import Job, Notice, Request
from flowpen.scheduler.run import execute

_NODES = (
    Node("ask", "chat_input", {"text": "warm"}),
    Node("join", "text", inputs={"text": Template(("up: ", Ref("ask", "message")))}),
    Node("say", "reply", inputs={"text": Template((Ref("join", "text"),))}),
)
_EDGES = (Edge("ask", "join", "message", veto=True), Edge("join", "say", "text", veto=True))
SAMPLE_JOB = Job(Flow(Graph(_NODES, _EDGES, {"said": Ref("say", "message")})), "", "", "")


class _DeafHost:
    def notify(self, notice: Notice) -> None:
        pass

    async def call(self, request: Request, on_part: Callable[[Any], None]) -> Any:
        raise NotImplementedError


def warm_up() -> None:
    for name in registry.names():
        registry.load(name)
    # The interpreter specialises code that has run a few times, and forks inherit that.
    for _ in range(10):
        asyncio.run(execute(SAMPLE_JOB, _DeafHost()))
