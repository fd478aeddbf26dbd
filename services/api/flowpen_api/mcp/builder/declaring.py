"""Makes a tool of a function: its name, docstring and annotations are what a model reads."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

import mcp_types as types
import msgspec

from flowpen.component import doc
from flowpen.editing.fields import inlined_schema
from flowpen_api.mcp.serving import Answer, Call, Tool
from flowpen_core.building import Builder
from flowpen_core.store.flows import FlowRecord

FlowName = Annotated[str, doc("The flow's id or endpoint name.", pattern=r"^[^\x00]{1,255}$")]
BaseVersion = Annotated[int, doc("The last version of the flow that you saw.")]
AllowUnfinished = Annotated[bool, doc("Saves it even if it could then not run.")]
Offset = Annotated[int, doc("The `next_offset` of an earlier answer.", ge=0)]

READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
ADDS = types.ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
DESTROYS = types.ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)
RUNS = types.ToolAnnotations(read_only_hint=False, open_world_hint=True)

Function = Callable[..., Awaitable[Answer]]


def tool(function: Function, hints: types.ToolAnnotations) -> Tool:
    """Its first parameter takes the `Call`."""

    async def run(call: Call, arguments: dict[str, Any]) -> Answer:
        return await function(call, **arguments)

    about = " ".join((function.__doc__ or "").split())
    return Tool(function.__name__, about, parameters_of(function), run, hints=hints, role="member")


def parameters_of(function: Function) -> dict[str, Any]:
    _, *parameters = inspect.signature(function).parameters.values()
    fields = [
        (
            each.name,
            each.annotation,
            msgspec.NODEFAULT if each.default is each.empty else each.default,
        )
        for each in parameters
    ]
    shape = msgspec.defstruct("Arguments", fields, forbid_unknown_fields=True)
    return {key: each for key, each in inlined_schema(shape).items() if key != "title"}


def builder(call: Call) -> Builder:
    return Builder(call.core, call.caller)


async def flow_of(call: Call, flow_id: str) -> FlowRecord:
    return await call.core.flows.get(call.caller, flow_id)
