"""Lowers a node whose code is not a known built-in."""

from typing import Any

from msgspec.structs import replace

from flowpen.flow import Const, Fields, Node
from flowpen.formats.langflow.given import given_to, values_of
from flowpen.formats.langflow.resolved import Resolved
from flowpen.formats.langflow.settings import MISSING_EDGE, Settings
from flowpen.formats.langflow.tools_metadata import edits_of, own_name
from flowpen.tools.spec import ToolEdit, ToolMode


def lower_custom(node: Settings, custom: Resolved) -> Node:
    if custom.sdk == "flowpen":
        return _written_for_flowpen(node, custom)
    saved, given = custom.saved, given_to(node, custom.role)
    if "models" in given:
        node.packages.append("langchain_core")
    common: dict[str, Any] = {"title": saved.title, "entry": custom.class_name, **given}
    if custom.tool_method:
        _require_inputs(node, given)
        edits = tool_edits(node)
        lowered = node.node("langflow_component", only=list(edits), **common)
        return replace(lowered, code=custom.code, tool_mode=ToolMode(edits=edits))
    methods = {name: each.method for name, each in saved.outputs.items() if name in node.ports}
    models = [name for name in methods if custom.gives_model(name)]
    common |= {"gives_models": models} if models else {}
    return replace(node.node("langflow_component", methods=methods, **common), code=custom.code)


def tool_edits(node: Settings) -> dict[str, ToolEdit]:
    """What its author changed of its tools."""
    edits = edits_of(node)
    return {own_name(tag): edit for tag, edit in edits.items()} | edits


def _require_inputs(node: Settings, given: dict[str, Fields]) -> None:
    values = {name: value for each in given.values() for name, value in each.fields.items()}
    is_marked = any(field.tool_mode for field in node.fields.values())
    for name, field in node.fields.items():
        is_fillable = field.tool_mode or not (is_marked or field.password or field.type == "other")
        is_empty = values.get(name) in (None, Const(""), Const([]))
        if field.required and field.show and is_empty and not is_fillable:
            node.refuse(name, "is required, and a model cannot fill it", code=MISSING_EDGE)


def _written_for_flowpen(node: Settings, custom: Resolved) -> Node:
    files = {name for name, field in node.fields.items() if field.type == "file"} - set(node.links)
    for name in sorted(files):
        node.refuse_if_set(name)
    values = values_of(node, files)
    texts = [name for name in values if node.fields[name].type == "str"]
    values |= {name: node.text(name) for name in texts if not node.fields[name].is_list}
    mode = None
    if custom.tool_method:
        values = {
            name: value
            for name, value in values.items()
            if name in node.links or not node.fields[name].tool_mode
        }
        # The editor names its tools after the class, and a run after the node.
        edits = edits_of(node).items()
        mode = ToolMode(
            edits={node.id + tag.removeprefix(custom.class_name): e for tag, e in edits}
        )
    lowered = node.node("python", values=Fields(values), entry=custom.class_name)
    return replace(lowered, code=custom.code, tool_mode=mode)
