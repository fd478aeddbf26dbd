"""Puts a JSON Schema in a form that providers take. Values are still checked by the original."""

from collections.abc import Callable, Iterable
from typing import Any

Schema = dict[str, Any]

_MAPS = ("properties", "patternProperties", "$defs", "definitions")
_CHOICES = ("allOf", "anyOf", "oneOf")
_NESTED = (*_CHOICES, "items", "prefixItems", "additionalProperties", "not")


def rewritten(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """With `change` made to each schema in it, and not to what only looks like one."""
    if isinstance(schema, list):
        return [rewritten(each, change) for each in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        if key in _NESTED:
            copy[key] = rewritten(value, change)
        elif key in _MAPS and isinstance(value, dict):
            copy[key] = {name: rewritten(each, change) for name, each in value.items()}
    return change(copy)


def tool_parameters(schema: Schema) -> Schema:
    """Every provider wants a plain object at the top, and OpenAI and Gemini want `items`."""
    top = {key: value for key, value in schema.items() if key not in (*_CHOICES, "$ref", "$schema")}
    properties: Schema = {}
    required: list[str] = []
    for key in ("$ref", *_CHOICES):
        for part in _parts(schema, key):
            properties |= part.get("properties", {})
            required += part.get("required", ()) if key in ("$ref", "allOf") else ()
    top |= {"type": "object", "properties": properties | top.get("properties", {})}
    if required:
        top["required"] = list(dict.fromkeys([*top.get("required", ()), *required]))
    result: Schema = rewritten(top, _with_items)
    return result


def _parts(schema: Schema, key: str) -> Iterable[Schema]:
    """Each once: a large definition that is named many times would hold up the worker."""
    named = [schema] if key == "$ref" and key in schema else schema.get(key, ())
    found = (_resolved(schema, part) for part in named)
    return {id(part): part for part in found if isinstance(part, dict)}.values()


def _resolved(root: Schema, part: Any) -> Any:
    if isinstance(part, dict) and "$ref" in part:
        *_, group, name = f"/{part['$ref']}".split("/")
        return root.get(group, {}).get(name)
    return part


def _with_items(schema: Schema) -> Schema:
    kind = schema.get("type")
    is_array = kind == "array" or (isinstance(kind, list) and "array" in kind)
    return {"items": {}} | schema if is_array else schema
