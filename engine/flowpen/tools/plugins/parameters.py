"""A plugin's parameters as JSON Schema. Its SDK casts nothing and fills in no default."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from flowpen.errors import RunError
from flowpen.tools.casting import Schema, cast_arguments
from flowpen.tools.plugins.declarations import Parameter, in_english
from flowpen.tools.provider import MAX_LABEL, MAX_OPTIONS, MAX_VALUES, DeclaredValue

_FILE = "A file's URL or id."
_TEXT: Schema = {"type": "string"}
_OBJECT: Schema = {"type": "object"}
_SCHEMAS: dict[str, Schema] = {
    **dict.fromkeys(("string", "text-input", "secret-input", "date", "file"), _TEXT),
    **dict.fromkeys(("select", "dynamic-select"), _TEXT),
    **dict.fromkeys(("object", "date-range", "model-selector", "app-selector"), _OBJECT),
    "number": {"type": "number"},
    "boolean": {"type": "boolean"},
    "array": {"type": "array", "items": {}},
    "files": {"anyOf": [{"type": "array", "items": _TEXT}, _TEXT]},
}


def is_secret(parameter: Parameter) -> bool:
    return parameter.type == "secret-input"


def schema_of(parameters: Mapping[str, Parameter]) -> Schema:
    properties = {name: _property(each) for name, each in parameters.items()}
    required = [
        name
        for name, each in parameters.items()
        if each.required and not each.show_on and "default" not in properties[name]
    ]
    return {"type": "object", "properties": properties, "required": required}


def declared_values(credential: Mapping[str, Parameter]) -> tuple[DeclaredValue, ...]:
    """A form sends each as text. Where the options are too many to keep, one is typed."""
    schema = schema_of(credential)

    def declared(name: str, parameter: Parameter) -> DeclaredValue:
        own = schema["properties"][name]
        options = ("true", "false") if parameter.type == "boolean" else tuple(own.get("enum", ()))
        fit = len(options) <= MAX_OPTIONS and all(len(each) <= MAX_LABEL for each in options)
        default = "" if is_secret(parameter) else _cast(_TEXT, own.get("default")) or ""
        return DeclaredValue(
            name,
            title=in_english(parameter.label)[:MAX_LABEL],
            secret=is_secret(parameter),
            required=name in schema["required"],
            default=default if len(default) <= MAX_LABEL else "",
            options=options if fit else (),
        )

    return tuple(declared(name, parameter) for name, parameter in credential.items())[:MAX_VALUES]


def with_defaults(schema: Schema, values: Mapping[str, Any]) -> dict[str, Any]:
    properties = schema["properties"].items()
    return {name: each["default"] for name, each in properties if "default" in each} | dict(values)


def _property(parameter: Parameter) -> Schema:
    schema = dict(_SCHEMAS.get(parameter.type, {}))
    if parameter.type in ("object", "array", "any"):
        schema |= parameter.input_schema or {}
    if parameter.type == "number":
        bounds = {"minimum": parameter.min, "maximum": parameter.max}
        schema |= {key: bound for key, bound in bounds.items() if bound is not None}
    if parameter.type == "select" and parameter.options:
        schema["enum"] = [_cast(_TEXT, each.value) or "" for each in parameter.options]
    if parameter.multiple:
        schema = {"type": "array", "items": schema}
    # Plugins' own defaults are not always among their options, or within their bounds.
    if (default := _cast({"type": schema.get("type")}, parameter.default)) is not None:
        schema["default"] = default
    said = parameter.llm_description or in_english(parameter.human_description)
    if said := f"{said} {_FILE if parameter.type in ('file', 'files') else ''}".strip():
        schema["description"] = said
    return schema


def _cast(schema: Schema, value: Any) -> Any:
    with suppress(RunError):
        return cast_arguments({"properties": {"it": schema}}, {"it": value}).get("it")
    return None
