"""Lowers a node whose code is not a known built-in."""

from msgspec.structs import replace

from flowpen.flow import RUN, Binding, Const, Fields, Node, Ref
from flowpen.formats.langflow.resolution import Resolved
from flowpen.formats.langflow.settings import Settings


def lower_custom(node: Settings, custom: Resolved) -> Node:
    saved = custom.saved
    values = {name: binding for name in node.fields if (binding := _value(node, name))}
    if custom.sdk == "flowpen":
        texts = [name for name in values if node.fields[name].type == "str"]
        values |= {name: node.text(name) for name in texts if not node.fields[name].is_list}
        lowered = node.node("python", values=Fields(values), entry=custom.class_name)
        return replace(lowered, code=custom.code)
    lowered = node.node(
        "langflow_component",
        methods={name: each.method for name, each in saved.outputs.items() if name in node.ports},
        title=saved.title,
        values=Fields(values),
        entry=custom.class_name,
    )
    return replace(lowered, code=custom.code)


def _value(node: Settings, name: str) -> Binding | None:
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
