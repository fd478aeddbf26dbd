"""Flows as wholes: making, reading, copying and deleting them."""

from typing import Annotated, Any

from flowpen.component import doc
from flowpen.editing.editor import require
from flowpen.errors import Conflict
from flowpen.formats.documents import text_of
from flowpen.values import cut
from flowpen_api.mcp.builder import summaries
from flowpen_api.mcp.builder.declaring import (
    ADDS,
    DESTROYS,
    READS,
    AllowUnfinished,
    BaseVersion,
    FlowName,
    Offset,
    builder,
    flow_of,
    tool,
)
from flowpen_api.mcp.serving import Call
from flowpen_core import removal
from flowpen_core.building import require_version


async def create_flow(
    call: Call,
    name: str,
    spec: Annotated[
        str | dict[str, Any],
        doc(
            "YAML or an object: `nodes`, each by its id as {use: COMPONENT, with: {FIELD: VALUE}}, "
            "and any of `description`, `inputs` and `outputs`. A value can hold {{ node.output }}."
        ),
    ] = "",
    allow_unfinished: AllowUnfinished = False,
) -> dict[str, Any]:
    """Makes a flow: an empty one, or a whole one from a spec."""
    naming = [{"op": "set_flow", "name": name}]
    view = await builder(call).create(naming, spec=spec, allow_unfinished=allow_unfinished)
    return summaries.status(view)


async def list_flows(
    call: Call, search: Annotated[str, doc("Part of a name.")] = "", offset: Offset = 0
) -> dict[str, Any]:
    """Lists the stored flows."""
    listed = [
        {"flow_id": each.id, "name": each.name, "version": each.version, "format": each.format}
        | summaries.filled({"description": cut(each.description, 120)})
        for each in await call.core.flows.all(call.caller)
        if search.casefold() in each.name.casefold()
    ]
    return summaries.page("flows", listed, offset)


async def get_flow(
    call: Call,
    flow_id: FlowName,
    node: Annotated[str, doc("Gives just this node, with all its fields, outputs and code.")] = "",
    offset: Offset = 0,
) -> dict[str, Any]:
    """Gives a flow's version, inputs, problems and nodes, each with the edges that enter it.
    Long values are cut."""
    view = await builder(call).view(await flow_of(call, flow_id))
    if not node:
        return summaries.outline(view, offset)
    require(node, nodes := {each.id: each for each in view.nodes}, "there is no node")
    edges = [edge for edge in view.edges if edge.target == node]
    return {"version": view.version} | summaries.whole(nodes[node], edges)


async def validate_flow(call: Call, flow_id: FlowName) -> dict[str, Any]:
    """Says whether a flow would run now, and if not, what is wrong or what the tenant lacks."""
    view = await builder(call).view(await flow_of(call, flow_id))
    needs = list(dict.fromkeys(f"{need.kind} {cut(need.name, 100)}" for need in view.needs))
    return summaries.status(view) | summaries.filled({"needs": needs[:50]})


async def duplicate_flow(call: Call, flow_id: FlowName) -> dict[str, Any]:
    """Makes a copy of a flow, on which changes can be tried while callers use the first."""
    flows, flow = call.core.flows, await flow_of(call, flow_id)
    (copy,) = await flows.create(
        call.caller, [await flows.copy_of(call.caller, flow, flow.version)]
    )
    return {"flow_id": copy.id, "name": copy.name, "version": copy.version}


async def export_flow(call: Call, flow_id: FlowName, offset: Offset = 0) -> dict[str, Any]:
    """Gives a flow's file in its own format, in parts if it is long."""
    flow = await flow_of(call, flow_id)
    text = text_of(await call.core.flows.files.content(flow.id, flow.version))
    end = offset + summaries.ROOM
    more = {"next_offset": end, "download": f"/api/v1/flows/{flow.id}/export"}
    facts = {"version": flow.version, "format": flow.format, "length": len(text)}
    return facts | {"text": text[offset:end]} | (more if end < len(text) else {})


async def delete_flow(call: Call, flow_id: FlowName, base_version: BaseVersion) -> dict[str, Any]:
    """Deletes a flow for good, with all its versions, runs and chat history."""
    require_version(flow := await flow_of(call, flow_id), base_version)
    if flow.locked:  # The builder cannot lift a lock, so it must not get round one.
        raise Conflict("the flow is locked; a person must unlock it first", code="locked")
    await removal.delete_flows(call.core, call.caller, [flow.id])
    return {"deleted": flow.name}


TOOLS = [
    *(tool(each, READS) for each in (list_flows, get_flow, validate_flow, export_flow)),
    *(tool(each, ADDS) for each in (create_flow, duplicate_flow)),
    tool(delete_flow, DESTROYS),
]
