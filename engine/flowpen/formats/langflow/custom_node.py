"""Lowers a node whose code is not a known built-in."""

from msgspec.structs import replace

from flowpen.flow import RUN, Binding, Const, Fields, Node, Ref
from flowpen.formats.langflow.resolution import Resolved
from flowpen.formats.langflow.settings import MISSING_EDGE, Settings
from flowpen.formats.langflow.tool_schema import METADATA
from flowpen.formats.langflow.tools_metadata import edits_of, own_name
from flowpen.tools.spec import ToolEdit, ToolMode


def lower_custom(node: Settings, custom: Resolved) -> Node:
    saved = custom.saved
    names = [name for name in node.fields if name != METADATA]
    values = {name: binding for name in names if (binding := value_of(node, name))}
    if custom.sdk == "flowpen":
        return _written_for_flowpen(node, custom, values)
    if custom.tool_method:
        return _as_tools(node, custom, values)
    lowered = node.node(
        "langflow_component",
        methods={name: each.method for name, each in saved.outputs.items() if name in node.ports},
        title=saved.title,
        values=Fields(values),
        entry=custom.class_name,
    )
    return replace(lowered, code=custom.code)


def tool_edits(node: Settings) -> dict[str, ToolEdit]:
    """What its author changed of its tools."""
    edits = edits_of(node)
    return {own_name(tag): edit for tag, edit in edits.items()} | edits


def _as_tools(node: Settings, custom: Resolved, values: dict[str, Binding]) -> Node:
    is_marked = any(field.tool_mode for field in node.fields.values())
    for name, field in node.fields.items():
        is_fillable = field.tool_mode or not (is_marked or field.password or field.type == "other")
        is_empty = values.get(name) in (None, Const(""), Const([]))
        if field.required and field.show and is_empty and not is_fillable:
            node.refuse(name, "is required, and a model cannot fill it", code=MISSING_EDGE)
    edits = tool_edits(node)
    lowered = node.node(
        "langflow_component",
        title=custom.saved.title,
        values=Fields(values),
        entry=custom.class_name,
        only=list(edits),
    )
    return replace(lowered, code=custom.code, tool_mode=ToolMode(edits=edits))


def _written_for_flowpen(node: Settings, custom: Resolved, values: dict[str, Binding]) -> Node:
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


def value_of(node: Settings, name: str) -> Binding | None:
    if name == "session_id" and name not in node.links and node.fields[name].show:
        return Ref(RUN, "session_id")
    field, binding = node.fields[name], node.value(name)
    if binding and name in node.links:
        # An edge into a mapping of one key gives that key its value.
        if isinstance(field.value, dict) and len(field.value) == 1 and not field.is_list:
            return Fields(dict.fromkeys(field.value, binding))
    elif field.type == "file" and isinstance(binding, Const) and binding.value:
        node.refuse(name, "names a file, which is not supported yet")
    return binding
