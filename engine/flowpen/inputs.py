"""Matches what a caller gave to the inputs that a flow declares."""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from flowpen.errors import BadInput
from flowpen.flow import Flow, InputSpec, ValueType
from flowpen.formats.documents import check_nesting
from flowpen.validation import choices

_TYPES: dict[ValueType, Any] = {
    "text": str,
    "number": int | float,
    "integer": int,
    "boolean": bool,
    "object": dict,
    "list": list,
    "any": Any,
}


def bind_inputs(flow: Flow, text: str | None, named: Mapping[str, Any]) -> dict[str, Any]:
    """The run's inputs by name, cast to their types and with defaults filled in."""
    given = {_find(flow, name).name: value for name, value in named.items() if value is not None}
    if text is not None:
        takers = [spec.name for spec in _text_takers(flow) if spec.name not in given]
        if text and not takers:
            names = ", ".join(spec.name for spec in flow.inputs) or "none"
            raise BadInput(f"no input is left to take the run's text; the flow's inputs: {names}")
        given.update(dict.fromkeys(takers, text))
    bound = {}
    for spec in flow.inputs:
        value = given.get(spec.name, spec.default)
        if value is not None:
            bound[spec.name] = cast(spec, value)
        elif spec.required:
            raise BadInput(f"the input '{spec.name}' is required", code="missing_input")
    check_nesting(bound)
    return bound


def inputs_of_kind(flow: Flow, kinds: Collection[str]) -> list[InputSpec]:
    return [spec for spec in flow.inputs if spec.kind in kinds]


def cast(spec: InputSpec, value: Any) -> Any:
    """Text is accepted for every type, since a command line has nothing else."""
    try:
        if isinstance(value, str) and spec.type in ("object", "list"):
            return msgspec.json.decode(value, type=_TYPES[spec.type])
        if spec.type == "text" and type(value) in (int, float):
            return str(value)
        return msgspec.convert(value, _TYPES[spec.type], strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"the input '{spec.name}' must be of type {spec.type}: {error}") from None


def _text_takers(flow: Flow) -> list[InputSpec]:
    only = list(flow.inputs) if len(flow.inputs) == 1 else []
    return inputs_of_kind(flow, ["chat"]) or inputs_of_kind(flow, ["text"]) or only


def _find(flow: Flow, name: str) -> InputSpec:
    found = [spec for spec in flow.inputs if spec.name == name]
    found = found or [spec for spec in flow.inputs if spec.title == name]
    if len(found) == 1:
        return found[0]
    names = [spec.name for spec in found or flow.inputs]
    cause = "several inputs are called" if found else "the flow has no input"
    raise BadInput(f"{cause} '{name}'; {choices(name, names)}")
