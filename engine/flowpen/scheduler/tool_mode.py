"""Turns a node in tool mode into tools. Each call runs a new component, in a frame of its own."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from flowpen.component import Outputs
from flowpen.errors import RunError
from flowpen.flow import ARGUMENTS, Graph, Node, Ref
from flowpen.host import Host
from flowpen.plan import Plan
from flowpen.scheduler.frame import Frame
from flowpen.tools.spec import Offer
from flowpen.tools.tool import Call, Tool, edited

RunAside = Callable[[Host, Frame, Node], Awaitable[Outputs]]
"""Runs a node for a tool call, which hears all that it reports."""


def tools_from(node: Node, offers: tuple[Offer, ...], frame: Frame, run: RunAside) -> list[Tool]:
    plain = replace(node, tool_mode=None)
    tools = [Tool(offer.spec, partial(_call, plain, offer.output, frame, run)) for offer in offers]
    return edited(tools, node.tool_mode.edits if node.tool_mode else {})


async def _call(
    node: Node, output: str, outer: Frame, run: RunAside, arguments: Outputs, call: Call
) -> Any:
    plan = Plan(Graph((node,), outputs={output: Ref(node.id, output)} if output else {}))
    outputs = await run(call, Frame(plan, {ARGUMENTS: arguments}, outer, outer.round), node)
    if not output:
        return outputs["result"] if list(outputs) == ["result"] else outputs
    if output not in outputs:
        raise RunError(f"it gave no '{output}'", code="missing_value")
    return outputs[output]
