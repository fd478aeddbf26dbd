"""Turns any value into plain data, and rows that describe fields into a pydantic model."""

import math
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum
from typing import Any

from flowpen.objects import is_instance

_FIELD_TYPES: dict[str, Any] = {
    **dict.fromkeys(("str", "text"), str),
    **dict.fromkeys(("float", "number"), float),
    **dict.fromkeys(("bool", "boolean"), bool),
    "int": int,
    "list": list[Any],
    "dict": dict[str, Any],
}


def serialize(
    obj: Any, max_length: int | None = None, max_items: int | None = None, *, to_str: bool = False
) -> Any:
    match value := _simpler(obj):
        case str() if max_length is not None and len(value) > max_length:
            return f"{value[:max_length]}..."
        case float() if not math.isfinite(value):
            return None
        case str() | int() | float() | None:
            return value
        case dict():
            return {key: serialize(item, max_length, max_items) for key, item in value.items()}
        case list() | tuple():
            items = list(value[:max_items])
            if left_out := len(value) - len(items):
                items.append(f"... [truncated {left_out} items]")
            return [serialize(item, max_length, max_items) for item in items]
    return str(value)


def _simpler(value: Any) -> Any:
    match value:
        case bytes():
            return value.decode(errors="ignore")
        case datetime():
            return (value if value.tzinfo else value.replace(tzinfo=UTC)).isoformat()
        case Decimal():
            return float(value)
        case Enum():
            return value.value
        case Iterator() | AsyncIterator():
            return "Unconsumed Stream"
    if is_instance(value, "pandas", "DataFrame"):
        return value.to_dict("records")
    if is_instance(value, "langchain_core.documents", "Document"):
        return value.to_json()
    for method in "model_dump", "to_dict", "tolist":
        if hasattr(type(value), method):
            return getattr(value, method)()
    return value


def coalesce_bool(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in ("true", "t", "yes", "y", "1")
    return isinstance(value, int) and bool(value)


def build_model_from_schema(schema: list[dict[str, Any]]) -> Any:
    from pydantic import Field, create_model

    fields: dict[str, Any] = {}
    for row in schema:
        if not (kind := _FIELD_TYPES.get(row["type"])):
            raise ValueError(f"a field's type is one of {', '.join(_FIELD_TYPES)}: {row['type']!r}")
        kind = list[kind] if coalesce_bool(row.get("multiple")) else kind  # type: ignore[valid-type]
        fields[row["name"]] = kind, Field(description=row.get("description", ""))
    return create_model("OutputModel", **fields)
