"""Lowers a built-in that gives tools: in tool mode, or by an older node's `Tool` output."""

from collections.abc import Iterator

from msgspec.structs import replace

from flowpen.flow import Const, Node
from flowpen.formats.langflow.export import Field
from flowpen.formats.langflow.links import MODEL
from flowpen.formats.langflow.mapping import Builtin
from flowpen.formats.langflow.settings import Settings
from flowpen.formats.langflow.tool_schema import (
    TOOLKIT_METHOD,
    Schema,
    parameter,
    parameters,
    tool_name,
)
from flowpen.formats.langflow.tools_metadata import edits_of, own_name
from flowpen.tools.spec import Offer, ToolEdit, ToolMode, ToolSpec


def lower_tools(node: Settings, builtin: Builtin, method: str, description: str) -> Node:
    """`method` is that of the output which gives the tools."""
    if builtin.lists_tools:
        return builtin.lists_tools(node)
    if method != TOOLKIT_METHOD and (tool := builtin.tool):
        node.fillable, node.ports = tool.fields, {tool.output}
        lowered = builtin.lower(node)
        schema = _schema(node, required=tool.fields[:1])
        name, about = tool.name, tool.description
        if tool.is_named:
            name, about = node.constant("name") or name, node.constant("description") or about
        offer = Offer(ToolSpec(str(name), str(about), schema), tool.output)
        return replace(lowered, tool_mode=ToolMode((offer,)))
    lowered, offers = toolkit(node, builtin, description)
    return replace(lowered, tool_mode=ToolMode(tuple(_edited(offers, edits_of(node), builtin))))


def toolkit(node: Settings, builtin: Builtin, description: str) -> tuple[Node, list[Offer]]:
    """The node that each call runs, and its tools before their author's edits."""
    ports = dict(_tool_outputs(node, builtin))
    node.fillable = [name for name, field in node.fields.items() if field.tool_mode]
    node.ports = set(ports.values())
    lowered = builtin.lower(node)
    schema = _schema(node, required=())
    return lowered, [
        Offer(ToolSpec(_name(method, builtin, len(ports) == 1), description, schema), port)
        for method, port in ports.items()
    ]


def _tool_outputs(node: Settings, builtin: Builtin) -> Iterator[tuple[str, str]]:
    listed = [method for method, _ in builtin.listing.outputs.values()] if builtin.listing else []
    chosen = builtin.tool_methods
    for method, port in builtin.outputs.items():
        is_output = node.code.offers(method) if node.code else method in listed
        is_output = is_output or method in builtin.inherits
        if port and port != MODEL and (method in chosen if chosen else is_output):
            yield method, port


def _name(method: str, builtin: Builtin, is_alone: bool) -> str:
    if stem := builtin.tool_stem:
        return stem if is_alone else f"{stem}_{method}"
    return tool_name(method, builtin.class_name, is_alone)


def _schema(node: Settings, required: tuple[str, ...]) -> Schema:
    """A default that comes from an edge or a variable still counts, but is not shown."""
    properties, needed = {}, []
    for name, given in node.filled.items():
        field = node.fields.get(name, Field())
        is_needed = name in required or bool(field.required)
        default = given.value if isinstance(given, Const) and not is_needed else None
        properties[name] = parameter(field.type, field, None if field.password else default)
        needed += [name] if is_needed else []
    return parameters(properties, needed)


def _edited(offers: list[Offer], edits: dict[str, ToolEdit], builtin: Builtin) -> Iterator[Offer]:
    """As in Langflow, a tool that has no row is not given, unless no tool has one."""
    found = {own_name(tag): edit for tag, edit in edits.items()}
    if builtin.tool_stem and len(offers) == len(edits) == 1:
        # Until 1.4, an agent's tool was named after its node.
        found = {offers[0].spec.name: next(iter(edits.values()))}
    has_rows = any(offer.spec.name in found for offer in offers)
    for offer in offers:
        spec = offer.spec
        edit = found.get(spec.name, ToolEdit(enabled=not has_rows))
        if edit.enabled:
            name, description = edit.name or spec.name, edit.description or spec.description
            yield Offer(ToolSpec(name, description, spec.parameters), offer.output)
