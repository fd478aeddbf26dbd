"""JSON, as FastAPI and pydantic write it for Langflow's components."""

import json
from collections import deque
from datetime import timedelta
from decimal import Decimal
from pathlib import PurePath
from types import GeneratorType
from typing import Any

import orjson

_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY


def to_json(value: Any, indent: int | None = None) -> str:
    if indent not in (None, 2):
        return json.dumps(jsonable_encoder(value), indent=indent, ensure_ascii=False)
    options = _OPTIONS | (orjson.OPT_INDENT_2 if indent else 0)
    return orjson.dumps(value, _simpler, options).decode()


def jsonable_encoder(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: jsonable_encoder(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable_encoder(item) for item in value]
    return value if isinstance(value, str | int | float) else orjson.loads(to_json(value))


def pydantic_encoder(value: Any) -> Any:
    """Differs from `jsonable_encoder` in how it writes decimals and times in UTC."""

    def simpler(value: Any) -> Any:
        return str(value) if isinstance(value, Decimal) else _simpler(value)

    return orjson.loads(orjson.dumps(value, simpler, _OPTIONS | orjson.OPT_UTC_Z))


def _simpler(value: Any) -> Any:
    if hasattr(type(value), "model_dump"):
        return value.model_dump(mode="json")
    match value:
        case set() | frozenset() | tuple() | deque() | GeneratorType():
            return list(value)
        case Decimal():
            return float(value) if "." in str(value) else int(value)
        case bytes():
            return value.decode()
        case PurePath():
            return str(value)
        case timedelta():
            return value.total_seconds()
    return value.isoformat() if hasattr(value, "isoformat") else vars(value)
