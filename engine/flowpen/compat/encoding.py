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
    return orjson.loads(to_json(value))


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
