"""A flow's inputs as the parameters of a tool, for an agent or for an MCP client."""

from collections.abc import Mapping, Sequence
from typing import Any

from flowpen.flow import InputSpec
from flowpen.tools.names import unique_names

_TEXT = "input_value"
_URL = {"type": "string", "description": "A file's URL."}
_SCHEMAS: dict[str, dict[str, Any]] = {
    "text": {"type": "string"},
    "list": {"type": "array", "items": {}},
    "file": _URL,
    "files": {"type": "array", "items": _URL},
    "any": {},
}


def by_parameter(inputs: Sequence[InputSpec]) -> dict[str, InputSpec]:
    """By the name that a model sees."""
    names = unique_names(_TEXT if spec.kind == "chat" else spec.name for spec in inputs)
    return dict(zip(names, inputs, strict=True))


def schema_of(parameters: Mapping[str, InputSpec]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {name: _schema_of(spec) for name, spec in parameters.items()},
        "required": [name for name, spec in parameters.items() if _is_needed(spec)],
    }


def _is_needed(spec: InputSpec) -> bool:
    return spec.kind == "chat" or (spec.required and spec.default is None)


def _schema_of(spec: InputSpec) -> dict[str, Any]:
    schema = dict(_SCHEMAS.get(spec.type, {"type": spec.type}))
    title = "The message for the flow." if spec.kind == "chat" else spec.title
    if title not in ("", spec.name):
        schema["description"] = f"{title} {schema.get('description', '')}".strip()
    if spec.options and spec.type == "text":
        schema["enum"] = list(spec.options)
    if (
        spec.max_length
        and (kind := schema.get("type")) in ("string", "array")
        and spec.type != "file"
    ):
        schema["maxLength" if kind == "string" else "maxItems"] = spec.max_length
    if spec.default is not None and spec.kind != "chat":
        schema["default"] = spec.default
    return schema
