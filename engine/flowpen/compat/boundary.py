"""Converts between the engine's values and those of Langflow's components.

A value that leaves a component remembers the object that it was made from, so that the next
component gets that object back, with its class and all else that JSON cannot hold.
"""

import copy
import sys
from typing import Any

from flowpen import values
from flowpen.compat.data import Data
from flowpen.compat.langchain_tools import is_tool, ours, theirs
from flowpen.compat.message import Message
from flowpen.flow import Binding, Const, Fields, FirstOf, Items, refs_in
from flowpen.objects import is_instance
from flowpen.tools.tool import Tool

_ATOMS = frozenset({str, int, float, bool, bytes, type(None)})


class _Remembers(values.FromCode):
    origin: Any


class _Text(_Remembers, str):
    pass


class _Message(_Remembers, values.Message):
    def __deepcopy__(self, memo: dict[int, Any]) -> values.Message:
        return values.Message(str(self), **_copied(self.fields))


# Whoever copies one of these may go on to change it, so a copy forgets its origin.
class _Record(_Remembers, values.KeyedRecord):
    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self.with_fields(_copied(dict(self)))


class _Rows(_Remembers, values.Table):
    def __deepcopy__(self, memo: dict[int, Any]) -> values.Table:
        return values.Table(_copied(list(self)))


def to_engine(value: Any) -> Any:
    if type(value) is list:
        return [to_engine(item) for item in value]
    if not (isinstance(value, str | dict | Data) or _is_frame(value)):
        return ours(value, to_engine) if is_tool(value) else value
    remembering: _Remembers
    match plain := _plain(value):
        case values.Message():
            remembering = _Message(plain, **plain.fields)
        case values.Table():
            remembering = _Rows(plain)
        case dict():
            remembering = _Record(plain, value.text_key if isinstance(value, Data) else "text")
        case _:
            remembering = _Text(plain)
    remembering.origin = value
    remembering.is_whole = type(value) in (Message, Data) or is_table(value)
    return remembering


def _plain(value: Any) -> Any:
    if type(value) in _ATOMS:
        return value
    if isinstance(value, Message):
        fields = {key: each for key, each in value.data.items() if key != value.text_key}
        return values.Message(str(value.text), **_plain(fields))
    if isinstance(value, Data):
        return _plain(value.data)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if _is_frame(value):
        return values.Table(map(_plain, value.to_dict("records")))
    return _plain(value.model_dump()) if hasattr(type(value), "model_dump") else value


def from_engine(value: Any, binding: Binding | None) -> Any:
    """A component's own copy of an input's value. The binding tells a literal from an output."""
    if not _is_output(value, binding):
        return _copied(value)
    if isinstance(binding, Fields):
        return {key: from_engine(item, binding.fields[key]) for key, item in value.items()}
    if isinstance(binding, Items):
        # Several edges into one input make one flat list.
        value = [item for each in value for item in (each if type(each) is list else [each])]
    return _from_output(value)


def _is_output(value: Any, binding: Binding | None) -> bool:
    if isinstance(binding, FirstOf):
        literals = [choice.value for choice in binding.choices if isinstance(choice, Const)]
        if any(value is literal for literal in literals):
            return False
    return binding is not None and any(ref.node[:1] != "$" for ref in refs_in(binding))


def _from_output(value: Any) -> Any:
    match value:
        case _Remembers():
            return _copied(value.origin)
        case values.Message():
            return Message(**_copied(value.as_record()))
        case str():
            return Message(text=value)
        case dict():
            return Data(data=_copied(dict(value)), text_key=values.text_field_of(value))
        case values.Table():
            from flowpen.compat.dataframe import Table

            return Table(_copied(list(value)))
        case list():
            return [_from_output(item) for item in value]
        case Tool():
            return theirs(value)
    return _copied(value)


def _copied(value: Any) -> Any:
    """A deep copy, in which what cannot be copied, such as a connection, is shared."""
    kind = type(value)
    if kind in _ATOMS:
        return value
    if kind is dict:
        return {key: _copied(item) for key, item in value.items()}
    if kind is list or kind is tuple:
        return kind([_copied(item) for item in value])
    if isinstance(value, Data):
        duplicate = copy.copy(value)
        vars(duplicate).update(_copied(vars(value)))
        return duplicate
    if _is_frame(value):
        return _copied_frame(value)
    try:
        return copy.deepcopy(value)
    except Exception:
        return value


def _copied_frame(frame: Any) -> Any:
    """pandas' own deep copy shares the lists and dictionaries in cells."""
    duplicate = frame.copy()
    for position, dtype in enumerate(frame.dtypes):
        if dtype == "object":
            cells = frame.iloc[:, position].to_numpy(copy=True)
            for row, cell in enumerate(cells):
                cells[row] = _copied(cell)
            column = sys.modules["pandas"].Series(cells, index=frame.index, dtype=object)
            duplicate.isetitem(position, column)
    return duplicate


def _is_frame(value: Any) -> bool:
    return is_instance(value, "pandas", "DataFrame")


def is_table(value: Any) -> bool:
    return is_instance(value, "flowpen.compat.dataframe", "Table")
