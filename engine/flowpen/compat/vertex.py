"""A component's view of its node and of the run: `self._vertex` and `self.graph`."""

import asyncio
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import partial
from inspect import isawaitable
from typing import Any, Self

from flowpen import tenant_code
from flowpen.compat.lane import Lane
from flowpen.compat.message import Message
from flowpen.compat.streams import finish_text
from flowpen.component import Context
from flowpen.host import ChatMessage
from flowpen.tools.tool import Call

_MASK = "*" * 10


class Graph:
    user_id = None
    flow_name = None

    def __init__(self, context: Context, stopped: set[str]) -> None:
        self.session_id = context.job.session_id
        self.flow_id = context.job.flow_id
        self.run_id = context.job.run_id
        self.context = context.shared
        # Routers clear these between rounds. Here each round starts afresh.
        self.conditional_exclusion_sources: dict[str, Any] = {}
        self.conditionally_excluded_vertices: set[str] = set()
        self._node_id = context.node.id
        self._stopped = stopped

    def mark_branch(self, vertex_id: str, state: str, output_name: str | None = None) -> None:
        if vertex_id != self._node_id or output_name is None:
            raise ValueError("a component can only stop or start one of its own outputs")
        if state == "ACTIVE":
            self._stopped.discard(output_name)
        else:
            self._stopped.add(output_name)

    def exclude_branch_conditionally(self, vertex_id: str, output_name: str | None = None) -> None:
        self.mark_branch(vertex_id, "INACTIVE", output_name)


class Vertex:
    lane: Lane
    """Only that of a component which meets LangChain or live objects has one."""
    takes_langchain = False
    """Whether its component gets tools as LangChain's own classes."""

    def __init__(self, context: Context, methods: Mapping[str, str | None], title: str) -> None:
        self.id = context.node.id
        self.display_name = title
        self.outputs = [{"name": name, "method": method} for name, method in methods.items()]
        self.stopped: set[str] = set()
        self.graph = Graph(context, self.stopped)
        self.secrets: set[str] = set()
        self.may_wait = True
        self.context = context
        self.loop = asyncio.get_running_loop()
        self.unsent: dict[str, ChatMessage] = {}
        """By id, messages to store. They wait, as a component may send newer versions of them."""

    async def call(self, method: Callable[[], Any]) -> Any:
        if self.may_wait:
            return await tenant_code.call(method)
        result = method()
        return await result if isawaitable(result) else result

    async def stream_to(self, output: str, message: Message) -> Message:
        """Reads a text that is an iterator to its end. The output gets each piece as it comes."""
        await finish_text(message, partial(self.context.stream, output))
        return message

    def log(self, text: str) -> None:
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, _MASK)
        if call := current_call.get(None):
            self.loop.call_soon_threadsafe(call.progress, text)
        else:
            self.context.log(text)

    def send_messages(self) -> None:
        for key in list(self.unsent):
            self.context.host.notify(self.unsent.pop(key))

    def _accumulate_upstream_token_usage(self) -> None:
        """Chat outputs ask for this. Usage is kept with the run, and not with its messages."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copies of a component belong to the same run."""
        return self


current_vertex: ContextVar[Vertex] = ContextVar("current_vertex")
current_call: ContextVar[Call] = ContextVar("current_call")
"""Set while a tool object that a component gave out is being called."""
