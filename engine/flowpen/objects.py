"""The JSON form of the objects that tenants' code gives. It imports none of their libraries."""

import os
import sys
from collections import deque
from collections.abc import Mapping, MappingView
from contextvars import ContextVar
from typing import Any

from flowpen.errors import RunError

objects_as_text: ContextVar[bool] = ContextVar("objects_as_text", default=False)
"""The running flow's setting of this name."""


def is_instance(value: Any, module: str, name: str) -> bool:
    """Tells without importing: there are no instances of a class that is not loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def simpler(value: Any) -> Any:
    """One step towards JSON, for an object that msgspec does not know."""
    for kind in str, float, int:
        if isinstance(value, kind):
            return kind(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, deque | range | MappingView):
        return list(value)  # type: ignore[arg-type]
    if hasattr(type(value), "model_dump"):
        return value.model_dump()
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if is_instance(value, "pandas", "DataFrame"):
        return _rows(value)
    if is_instance(value, "pandas", "Series") and _has_labels(value):
        _require_unique(value.index, "labels")
        return value.to_dict()
    if hasattr(type(value), "tolist"):
        # numpy would give times as counts of nanoseconds.
        is_time = type(value).__module__ == "numpy" and value.dtype.kind in "mM"
        return (value.astype(str) if is_time else value).tolist()
    if hasattr(type(value), "isoformat"):
        return value.isoformat()  # pandas' times
    if isinstance(value, os.PathLike | complex) or objects_as_text.get():
        return str(value)
    if is_instance(value, "pydantic", "AnyUrl"):
        return str(value)
    name = type(value).__name__
    message = f"a value of type {name} has no JSON form; make it text, a list or a dict first"
    raise RunError(message, code="invalid_value")


def _rows(frame: Any) -> Any:
    if _has_labels(frame) and not set(frame.index.names) <= set(frame.columns):
        frame = frame.reset_index()
    _require_unique(frame.columns, "column names")
    return frame.to_dict("records")


def _has_labels(table: Any) -> bool:
    """Whether its index says more than the rows' positions, as after `groupby`."""
    return table.index.name is not None or (len(table) > 0 and table.index.dtype.kind != "i")


def _require_unique(index: Any, what: str) -> None:
    if not index.is_unique:
        raise RunError(f"a table with repeated {what} has no JSON form", code="invalid_value")
