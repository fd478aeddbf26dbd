"""Converts between the engine's values and lfx's.

A value that leaves a component remembers the object that it was made from, and the next one on lfx
gets a copy of that. Objects with no plain form, such as a retriever, travel as they are.
"""

import copy
import sys
from typing import Any

import pandas
from langchain_core.tools import BaseTool
from lfx.schema.data import Data
from lfx.schema.dataframe import DataFrame
from lfx.schema.message import Message
from lfx.serialization.serialization import serialize

from flowpen import values
from flowpen.compat.boundary import _is_output
from flowpen.flow import Binding, Fields, Items
from flowpen.on_lfx import tools
from flowpen.tools.tool import Tool

_MESSAGE_FIELDS = Message.model_fields.keys() - {"data", "text_key", "default_value"}


class _FromLfx(values.FromCode):
    """Whoever copies one of these may go on to change it, so a copy forgets its origin."""

    on_lfx: Any


class _Text(_FromLfx, str):
    pass


class _Message(_FromLfx, values.Message):
    def __deepcopy__(self, memo: dict[int, Any]) -> values.Message:
        return values.Message(str(self), **_copied(self.fields))


class _Record(_FromLfx, values.KeyedRecord):
    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self.with_fields(_copied(dict(self)))


class _Rows(_FromLfx, values.Table):
    def __deepcopy__(self, memo: dict[int, Any]) -> values.Table:
        return values.Table(_copied(list(self)))


def to_engine(value: Any) -> Any:
    made: _FromLfx
    match value:
        case list():
            return [to_engine(item) for item in value]
        case BaseTool():
            return tools.ours(value, to_engine)
        case Message():
            made = _Message(str(value.text), **_fields_of(value))
        case Data() | dict():
            made = _Record(_plain(value), value.text_key if isinstance(value, Data) else "text")
        case pandas.DataFrame():
            made = _Rows(_plain(value))
        case str():
            made = _Text(value)
        case _:
            return value
    made.on_lfx = value
    made.is_whole = type(value) in (Message, Data, DataFrame)
    return made


def as_json(document: dict[str, Any]) -> dict[str, Any]:
    """A form or an export, as lfx writes one, with nothing cut short."""
    return dict(serialize(document, max_length=sys.maxsize, max_items=sys.maxsize))


def _fields_of(message: Message) -> dict[str, Any]:
    return {key: _plain(each) for key, each in message.data.items() if key != message.text_key}


def _plain(value: Any) -> Any:
    match value:
        case Message():
            return values.Message(str(value.text), **_fields_of(value))
        case Data():
            return _plain(value.data)
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list():
            return [_plain(item) for item in value]
        case pandas.DataFrame():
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


def _from_output(value: Any) -> Any:
    match value:
        case _FromLfx():
            return _copied(value.on_lfx)
        case values.Message():
            fields = _copied(value.fields)
            known = {name: fields.pop(name) for name in _MESSAGE_FIELDS & fields.keys()}
            return Message(text=str(value), data=fields, **known)
        case str():
            return Message(text=str(value))
        case dict():
            return Data(data=_copied(dict(value)), text_key=values.text_field_of(value))
        case values.Table():
            return DataFrame(_copied(list(value)))
        case list():
            return [_from_output(item) for item in value]
        case Tool():
            return tools.theirs(value)
    return value


def _copied(value: Any) -> Any:
    """Data is copied, so that no node changes what another has. Other objects are shared."""
    match value:
        case dict() if type(value) is dict:
            return {key: _copied(item) for key, item in value.items()}
        case list() if type(value) is list:
            return [_copied(item) for item in value]
        case Data():
            duplicate = copy.copy(value)
            vars(duplicate).update(_copied(vars(value)))
            return duplicate
        case pandas.DataFrame():
            return value.copy()
    return value
