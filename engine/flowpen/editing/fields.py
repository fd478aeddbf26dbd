"""The schemas of fields, and the rule that a view shows no secret."""

import re
from functools import cache
from typing import Any

import msgspec

from flowpen.component import Component
from flowpen.editing.view import FieldView, Schema
from flowpen.formats.langflow.forms import title_of

_SECRET_NAME = re.compile(
    r"(?:^|[_-])(?:api[_-]?key|auth_(?:key|value)|secret(?:_key)?|password|token(?:_value)?"
    r"|authorization|cookie)$",
    re.IGNORECASE,
)
# The three formats whose values can name a variable.
_VARIABLE = re.compile(
    r'\{\{\s*+vars(?:\.([\w-]++)|\["([^"\\]++)"\])\s*+\}\}'
    r"|\{\{#vars\.(\w++)#\}\}|\{secret\.([^{}]++)\}"
)
_LONG_TEXTS = {"text", "prompt", "system", "template", "instructions", "message", "body", "sql"}
_TYPES = {str: "string", bool: "boolean", int: "number", float: "number"}
_TYPES |= {list: "array", dict: "object"}


def inlined_schema(shape: type[msgspec.Struct]) -> Schema:
    """With every `$ref` replaced by what it names."""
    whole = msgspec.json.schema(shape)

    def inline(part: Any, within: tuple[str, ...]) -> Any:
        if isinstance(part, list):
            return [inline(each, within) for each in part]
        if not isinstance(part, dict):
            return part
        own = {key: inline(each, within) for key, each in part.items() if key != "$ref"}
        if not (name := part.get("$ref", "").rpartition("/")[2]) or name in within:
            return own
        return inline(whole["$defs"][name], (*within, name)) | own

    schema: Schema = inline({"$ref": whole["$ref"]}, ())
    return schema


@cache
def schema_of(component: type[Component]) -> Schema:
    schema = inlined_schema(component)
    for name, each in schema["properties"].items():
        if each.get("type") == "string" and name in _LONG_TEXTS | {"code"}:
            each["format"] = "code" if name == "code" else "multiline"
    return schema


def field_of_value(name: str, value: Any, **more: Any) -> FieldView:
    """For a field that nothing declares."""
    schema: Schema = {"type": kind} if (kind := _TYPES.get(type(value))) else {}
    if isinstance(value, str) and ("\n" in value or name in _LONG_TEXTS):
        schema["format"] = "multiline"
    return FieldView(name, title_of(name), schema, value, is_set=True, **more)


def without_secret(field: FieldView) -> FieldView:
    if isinstance(field.value, str) and (found := _VARIABLE.fullmatch(field.value)):
        field.variable = found[found.lastindex or 0]
    is_text = field.schema.get("type", "string") == "string"
    is_named_so = is_text and bool(_SECRET_NAME.search(field.name))
    if field.secret or is_named_so or _holds_secret(field.value):
        field.secret, field.value = True, None
    return field


def _holds_secret(value: Any, name: str = "") -> bool:
    """Such as headers with a key typed into them."""
    match value:
        case {"key": str(key), "value": str(inner)}:
            return _holds_secret(inner, key)
        case dict():
            return any(_holds_secret(inner, key) for key, inner in value.items())
        case list():
            return any(_holds_secret(each, name) for each in value)
        case str() if value.strip() and _SECRET_NAME.search(name):
            return not ("{{" in value or _VARIABLE.search(value))
    return False
