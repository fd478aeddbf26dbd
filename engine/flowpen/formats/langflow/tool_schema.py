"""How Langflow shows a component to a model. Built-ins and custom code share these rules."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

Schema = dict[str, Any]

TOOLKIT_METHOD = "to_toolkit"
METADATA = "tools_metadata"

_MAX_OPTIONS = 50
_TYPES = {"int": "integer", "float": "number", "slider": "number", "bool": "boolean"}
_TYPES |= dict.fromkeys(("dict", "NestedDict", "table"), "object")
_DEFAULTS: dict[str, type | tuple[type, ...]] = {
    "string": str,
    "integer": int,
    "number": (int, float),
    "boolean": bool,
    "object": dict,
    "array": list,
}
_VAGUE_METHODS = (
    *("build_output", "build_result", "execute", "handler", "main", "output", "process", "run"),
)
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class Fillable(Protocol):
    """A saved field, or an input of a component's class."""

    @property
    def is_list(self) -> Any: ...

    @property
    def info(self) -> Any: ...


def parameter(kind: object, field: Fillable, default: Any) -> Schema:
    """`kind` is Langflow's type of the field. A default of another type is left out."""
    schema: Schema = {"type": _TYPES.get(str(kind), "string")}
    options = getattr(field, "options", None)
    is_short = isinstance(options, list) and 0 < len(options) <= _MAX_OPTIONS
    if is_short and all(isinstance(each, _DEFAULTS[schema["type"]]) for each in options or ()):
        schema["enum"] = options
    if field.is_list:
        schema = {"type": "array", "items": schema}
    if field.info and isinstance(field.info, str):
        schema["description"] = field.info
    if isinstance(default, _DEFAULTS[schema["type"]]):
        schema["default"] = default
    return schema


def parameters(properties: Mapping[str, Schema], required: Iterable[str]) -> Schema:
    return {"type": "object", "properties": dict(properties), "required": list(required)}


def tool_name(method: str, class_name: str, is_alone: bool) -> str:
    """A lone method whose name tells a model nothing is named after its class."""
    if is_alone and method in _VAGUE_METHODS:
        return _WORD_START.sub("_", class_name).lower()
    return method
