"""The tools that a component's class or a function stands for."""

import inspect
from collections.abc import Callable, Collection, Iterable
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec
from msgspec import NODEFAULT, Meta

from flowpen.component import Component
from flowpen.errors import BadFlow
from flowpen.tools.spec import Offer, ToolSpec
from flowpen.validation import fields_of


def offers_of_class(kind: type[Component], name: str, given: Collection[str]) -> tuple[Offer, ...]:
    """One for each output. A model fills the tool-mode fields that the author has not `given`."""
    unset = {key: field for key, field in fields_of(kind).items() if key not in given}
    fields = []
    for key, field in unset.items():
        if is_for_models(field.type):
            fields.append((key, field.type, _default_of(field)))
        elif field.required:
            message = f"the field '{key}' is required, and a model cannot fill it"
            raise BadFlow(message, code="invalid_field", node=name)
    parameters, outputs = _schema_of(fields), kind.tool_outputs or tuple(kind.outputs)
    summary = _summary_of(kind)
    if len(outputs) < 2:
        return (Offer(ToolSpec(name, summary, parameters), *outputs),)
    return tuple(
        Offer(ToolSpec(f"{name}_{key}", f"{summary} Gives: {kind.outputs[key]}", parameters), key)
        for key in outputs
    )


def offer_of_function(function: Callable[..., Any], name: str, given: Collection[str]) -> Offer:
    types = get_type_hints(function, include_extras=True)
    fields = [
        (key, types.get(key, Any), NODEFAULT if each.default is each.empty else each.default)
        for key, each in inspect.signature(function).parameters.items()
        if key not in given and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    ]
    return Offer(ToolSpec(name, inspect.getdoc(function) or "", _schema_of(fields)))


def is_for_models(annotation: Any) -> bool:
    notes = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
    return any(isinstance(note, Meta) and (note.extra or {}).get("tool_mode") for note in notes)


def _default_of(field: msgspec.structs.FieldInfo) -> Any:
    return field.default if field.default_factory is NODEFAULT else field.default_factory()


def _summary_of(kind: type) -> str:
    return " ".join((kind.__doc__ or "").partition("\n\n")[0].split())


def _schema_of(fields: Iterable[tuple[str, Any, Any]]) -> dict[str, Any]:
    fields = list(fields)
    schemas, shared = msgspec.json.schema_components([kind for _, kind, _ in fields])
    properties = {
        key: schema | ({"default": default} if isinstance(default, str | int | float) else {})
        for (key, _, default), schema in zip(fields, schemas, strict=True)
    }
    required = [key for key, _, default in fields if default is NODEFAULT]
    schema = {"type": "object", "properties": properties, "required": required}
    return schema | {"$defs": shared} if shared else schema
