"""The edit operations: each as a tool of its own, and any number as a batch."""

from typing import Annotated, Any

from flowpen.component import doc
from flowpen.editing.fields import inlined_schema
from flowpen.editing.operations import KINDS
from flowpen_api.mcp.builder import summaries
from flowpen_api.mcp.builder.declaring import (
    ADDS,
    AllowUnfinished,
    BaseVersion,
    FlowName,
    builder,
    flow_of,
    parameters_of,
    tool,
)
from flowpen_api.mcp.serving import Call, Tool

_TOOLS = {
    "add": ("add_node", "Adds a node, and gives its id."),
    "configure": ("configure_node", "Changes the fields, settings, title or code that it names."),
    "remove": ("remove_node", "Removes a node, with its body and every reference to it."),
    "connect": ("connect_nodes", "Makes a field of the target read an output of the source."),
    "disconnect": ("disconnect_nodes", "Removes the edges between two nodes, or those named."),
    "set_flow": ("set_flow", "Changes a flow's name, description, inputs, outputs or state."),
}
_OWN = ("flow_id", "base_version", "allow_unfinished")


async def edit_flow(
    call: Call,
    flow_id: FlowName,
    base_version: BaseVersion,
    operations: Annotated[
        list[dict[str, Any]],
        doc(
            "Each has `op` (add, configure, remove, connect, disconnect or set_flow) and the "
            "arguments of that tool, or is {op: move, node, position: {x, y}}."
        ),
    ],
    dry_run: Annotated[bool, doc("Only says what the problems would be.")] = False,
    allow_unfinished: AllowUnfinished = False,
) -> dict[str, Any]:
    """Applies several edits in order as one new version. If one fails, none is kept."""
    how = {"dry_run": dry_run, "allow_unfinished": allow_unfinished}
    view = await builder(call).edit(await flow_of(call, flow_id), base_version, operations, **how)
    return summaries.status(view) | summaries.filled({"added": view.added})


def _single(op: str, name: str, description: str) -> Tool:
    async def run(call: Call, arguments: dict[str, Any]) -> dict[str, Any]:
        own = {key: arguments.pop(key) for key in _OWN if key in arguments}
        return await edit_flow(call, operations=[{"op": op, **arguments}], **own)

    batch, its = parameters_of(edit_flow), inlined_schema(KINDS[op])
    properties = {key: batch["properties"][key] for key in _OWN} | its["properties"]
    del properties["op"]
    required = [key for key in (*batch["required"], *its["required"]) if key in properties]
    parameters = batch | {"properties": properties, "required": required}
    return Tool(name, description, parameters, run, hints=ADDS, role="member")


TOOLS = [*(_single(op, *each) for op, each in _TOOLS.items()), tool(edit_flow, ADDS)]
