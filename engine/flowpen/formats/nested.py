"""Lets an importer write a node's fields as plain lists and mappings, with bindings inside."""

from typing import Any

from flowpen.flow import Binding, Const, Fields, Items, Node


def binding_of(value: Any) -> Binding:
    """A `Const` if nothing in the value has to wait for the run."""
    if isinstance(value, Binding):
        return value
    if isinstance(value, list):
        items = tuple(map(binding_of, value))
        constants = [item.value for item in items if isinstance(item, Const)]
        return Const(constants) if len(constants) == len(items) else Items(items)
    if isinstance(value, dict):
        fields = {str(key): binding_of(item) for key, item in value.items()}
        fixed = {key: item.value for key, item in fields.items() if isinstance(item, Const)}
        return Const(fixed) if len(fixed) == len(fields) else Fields(fields)
    return Const(value)


def node_of(node_id: str, component: str, values: dict[str, Any], **settings: Any) -> Node:
    bindings = {name: binding_of(value) for name, value in values.items()}
    params = {name: each.value for name, each in bindings.items() if isinstance(each, Const)}
    inputs = {name: each for name, each in bindings.items() if name not in params}
    return Node(node_id, component, params, inputs, **settings)
