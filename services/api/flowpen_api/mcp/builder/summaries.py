"""Views, made short enough for a model's context. What is left out can be asked for."""

from collections.abc import Sequence
from typing import Any

import msgspec

from flowpen.editing.view import EdgeView, FieldView, FlowView, NodeView, Remark, Schema
from flowpen.values import cut, preview

ROOM = 12_000
"""Characters in an answer that is paged: about 3,000 tokens."""

_REMARKS = 15
_BOUNDS = {"minimum": "min", "maximum": "max", "minItems": "min items", "maxItems": "max items"}


def status(view: FlowView) -> dict[str, Any]:
    facts = {"flow_id": view.flow_id, "name": view.name, "version": view.version}
    remarks = {"problems": _remarks(view.problems), "warnings": _remarks(view.warnings)}
    return facts | {"saved": view.saved, "runnable": view.runnable} | filled(remarks)


def filled(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, "", [], {})}


def page(key: str, items: Sequence[Any], offset: int) -> dict[str, Any]:
    """As many as there is room for, and at least one."""
    end, used = offset, 0
    while end < len(items) and (used < ROOM or end == offset):
        used += len(msgspec.json.encode(items[end]))
        end += 1
    return {key: list(items[offset:end])} | ({"next_offset": end} if end < len(items) else {})


def outline(view: FlowView, offset: int) -> dict[str, Any]:
    entering: dict[str, list[EdgeView]] = {node.id: [] for node in view.nodes}
    for edge in view.edges:
        entering[edge.target].append(edge)
    nodes = [_brief(node, entering[node.id]) for node in view.nodes]
    inputs = [
        filled({key: each[key] for key in ("name", "type", "required")}) for each in view.inputs
    ]
    about: dict[str, Any] = {"description": cut(view.description, 500), "format": view.format}
    about |= {"inputs": inputs[:50], "outputs": preview(view.outputs), "state": preview(view.state)}
    return status(view) | filled(about) | page("nodes", nodes, offset)


def whole(node: NodeView, edges: Sequence[EdgeView] = ()) -> dict[str, Any]:
    """Values are whole unless they are very long, since a model may send one back changed."""
    outputs = {each.name: each.description or each.title for each in node.outputs}
    outputs |= {"*": "Its code or its fields decide the others."} if node.any_output else {}
    fields = {each.name: _field(each) for each in node.fields}
    fields |= {"*": "Any that its code takes."} if node.any_field else {}
    return _brief(node, edges) | filled(
        {
            "description": cut(node.description, 1_000),
            "fields": fields,
            "values": {each.name: _value(each, ROOM) for each in node.fields if each.is_set},
            "outputs": outputs,
            "code": cut(node.code or "", 2 * ROOM),
            "takes": "code" if node.code is not None else "nodes" if node.has_body else "",
        }
    )


def _brief(node: NodeView, edges: Sequence[EdgeView]) -> dict[str, Any]:
    shown = [each for each in node.fields if each.is_set and not each.advanced]
    return filled(
        {
            "id": node.id,
            "type": node.type,
            "title": cut(node.title, 100)
            if node.title.lower() != node.type.replace("_", " ")
            else "",
            "parent": node.parent,
            "runs_as": node.runs_as if node.runs_as != "native" else "",
            "values": {each.name: _value(each, 200) for each in shown[:20]},
            "settings": preview(node.settings),
            "from": [_edge(edge) for edge in edges[:50]],
        }
    )


def _value(field: FieldView, room: int) -> Any:
    if field.variable and (field.secret or field.value == field.variable):
        return f"<the variable {field.variable}>"
    if field.secret:
        return "<secret>"
    fits = len(msgspec.json.encode(field.value)) <= room
    return field.value if fits else preview(field.value, room)


def _edge(edge: EdgeView) -> str:
    start = f"{edge.source}.{edge.output}" if edge.output else edge.source
    return f"{start} → {edge.field}" if edge.field else start


def _field(field: FieldView) -> str:
    schema = field.schema
    facts = [
        _type(schema),
        *(f"{word} {schema[key]}" for key, word in _BOUNDS.items() if key in schema),
    ]
    if field.required:
        facts.append("required")
    elif not (field.is_set or field.secret) and field.value not in (None, "", [], {}):
        facts.append(f"default {cut(msgspec.json.encode(field.value).decode(), 100)}")
    facts += [] if field.connectable else ["takes no edge"]
    return f"({', '.join(facts)}) {cut(schema.get('description', ''), 300)}".rstrip()


def _type(schema: Schema) -> str:
    """In the manner of TypeScript, which is far shorter than the schema."""
    if options := schema.get("enum"):
        return " | ".join(repr(each) for each in options[:40])
    if choices := schema.get("anyOf"):
        return " | ".join(map(_type, choices))
    if isinstance(items := schema.get("items"), dict):
        return f"[{_type(items)}]"
    if fields := schema.get("properties"):
        required = schema.get("required", ())
        parts = (
            f"{name}{'?' * (name not in required)}: {_type(each)}" for name, each in fields.items()
        )
        return f"{{{', '.join(parts)}}}"
    return str(schema.get("type", "any"))


def _remarks(remarks: Sequence[Remark]) -> list[str]:
    lines = [
        cut(f"node '{each.node}': {each.message}" if each.node else each.message, 600)
        for each in remarks[:_REMARKS]
    ]
    return lines + [f"… and {len(remarks) - _REMARKS} more"] * (len(remarks) > _REMARKS)
