"""The one `Tool`, and the one way to call it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from time import perf_counter
from typing import Any, Self

from msgspec import structs

from flowpen.component import Context
from flowpen.errors import RunError
from flowpen.events import (
    Log,
    NodeFinished,
    NodeStarted,
    Thought,
    ToolFinished,
    ToolProgress,
    ToolStarted,
)
from flowpen.failures import failure_of, is_cancellation
from flowpen.host import Notice, Request
from flowpen.tools.casting import cast_arguments
from flowpen.tools.results import ToolResult, parts_of
from flowpen.tools.spec import ToolEdit, ToolSpec
from flowpen.values import cut, plain, preview

_SHOWN = 4_000
"""How much of a call's arguments, progress and result its events carry."""


class Call:
    """A call under way. It is the host of all that runs for it, whose reports become progress."""

    def __init__(self, context: Context, call_id: str) -> None:
        self.id = call_id
        self._host = context.host

    def progress(self, message: str, done: float | None = None, total: float | None = None) -> None:
        self._host.notify(ToolProgress(self.id, cut(message, _SHOWN), done=done, total=total))

    def notify(self, notice: Notice) -> None:
        """Tokens and chat messages are dropped: a tool's words are its result."""
        match notice:
            case Log(message, node):
                self._host.notify(ToolProgress(self.id, message, node))
            case NodeStarted(node):
                self._host.notify(ToolProgress(self.id, f"{node} started", node, "started"))
            case NodeFinished(node, status):
                self._host.notify(ToolProgress(self.id, f"{node} {status}", node, status))
            case ToolStarted() | Thought():
                self._host.notify(structs.replace(notice, parent=notice.parent or self.id))
            case ToolProgress() | ToolFinished():
                self._host.notify(notice)

    async def call(self, request: Request, on_part: Callable[[Any], None]) -> Any:
        return await self._host.call(request, on_part)


class Tool:
    """Not a dataclass, whose fields msgspec would take for its JSON form."""

    def __init__(
        self,
        spec: ToolSpec,
        run: Callable[[dict[str, Any], Call], Awaitable[Any]],
        for_author_only: dict[str, Any] | None = None,
    ):
        self.spec = spec
        self.run = run
        """Gets arguments of the declared types. Returns parts of a result, or any value."""
        self.for_author_only = for_author_only
        """The schema of further parameters, which a model never sees or sets."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def model_dump(self) -> dict[str, Any]:
        """Its JSON form, for a flow that has tools among its outputs."""
        further = {"author_parameters": self.for_author_only} if self.for_author_only else {}
        return structs.asdict(self.spec) | further

    def for_author(self) -> "Tool":
        """With all its parameters open."""
        if not (further := self.for_author_only):
            return self
        schema = self.spec.parameters
        both = {"properties": schema["properties"] | further["properties"]}
        both["required"] = [*schema["required"], *further["required"]]
        return Tool(structs.replace(self.spec, parameters=schema | both), self.run)

    def with_spec(self, **changes: Any) -> "Tool":
        return Tool(structs.replace(self.spec, **changes), self.run, self.for_author_only)

    def fixing(self, values: Mapping[str, Any]) -> "Tool":
        """With parameters that the author has set, which a model neither sees nor can change."""
        if not values:
            return self
        schema = self.spec.parameters
        whole = self.for_author().spec.parameters
        fixed = cast_arguments({**whole, "required": []}, plain(dict(values)))
        rest = {
            "properties": {
                k: v for k, v in schema.get("properties", {}).items() if k not in values
            },
            "required": [name for name in schema.get("required", ()) if name not in values],
        }
        spec = structs.replace(self.spec, parameters=schema | rest)
        return Tool(spec, lambda arguments, call: self.run(arguments | fixed, call))


def edited(tools: list[Tool], edits: Mapping[str, ToolEdit]) -> list[Tool]:
    """An edit of a tool that is gone changes nothing."""
    return [
        tool.with_spec(
            name=edit.name or tool.spec.name,
            description=edit.description or tool.spec.description,
        )
        for tool in tools
        if (edit := edits.get(tool.spec.name, ToolEdit())).enabled
    ]


def tools_in(value: Any) -> Iterator[Tool]:
    """Each source gives a list, so a node with several gets a list of lists."""
    if isinstance(value, Tool):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from tools_in(item)
    elif value is not None:
        message = f"expected tools, got {type(value).__name__}; put its node in tool mode"
        raise RunError(message, code="invalid_value")


def _new_id(context: Context) -> str:
    number, resume = next(context.lifetime.call_numbers), context.job.resume
    return f"call-{resume.number}-{number}" if resume else f"call-{number}"


async def invoke(
    context: Context, tool: Tool, arguments: Any, timeout_s: float | None = None
) -> ToolResult:
    """Casts the arguments, and reports the call as it goes. Any failure is a `RunError`."""
    call = Call(context, _new_id(context))
    name, node_id = tool.spec.name, context.node.id
    context.host.notify(ToolStarted(call.id, name, node_id, preview(arguments, _SHOWN)))
    finished, started = ToolFinished(call.id, name, "cancelled"), perf_counter()
    deadline = asyncio.timeout(timeout_s)
    try:
        async with deadline:
            value = await tool.run(cast_arguments(tool.spec.parameters, arguments), call)
        result = ToolResult(parts_of(value))
        finished.status, finished.result = "succeeded", cut(result.text, _SHOWN)
    except BaseException as error:
        if is_cancellation(error):
            raise
        late = RunError(f"'{name}' did not finish within {timeout_s or 0:g} s", code="tool_timeout")
        failure = failure_of(late if deadline.expired() else error, node_id)
        finished.status, finished.error = "failed", failure.problem.message
        raise failure from None
    finally:
        finished.elapsed_ms = round((perf_counter() - started) * 1000, 3)
        context.host.notify(finished)
    result.elapsed_ms = finished.elapsed_ms
    return result
