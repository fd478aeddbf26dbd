"""Data: a dictionary whose keys are also attributes, and one of whose keys is its text."""

import builtins
import contextlib
import importlib
import json
from collections.abc import Iterable, Mapping
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Self
from uuid import UUID

from flowpen.compat.model import Model
from flowpen.objects import is_instance

if TYPE_CHECKING:
    from flowpen.compat.dataframe import Table
    from flowpen.compat.message import Message

_SETTINGS = ("text_key", "data", "default_value")


class JSON(Model):
    text_key: str = "text"
    data: builtins.dict[str, Any] = {}
    default_value: str | None = ""

    def __init__(self, /, **values: Any) -> None:
        data = _own_dict(values.get("data"))
        for name, value in values.items():
            if name not in _SETTINGS:
                data.setdefault(name, value)
        fields = {name: value for name, value in values.items() if name in self.model_fields}
        super().__init__(**fields | {"data": data})

    def get_text(self) -> Any:
        return self.data.get(self.text_key, self.default_value)

    def set_text(self, text: object) -> str:
        self.data[self.text_key] = text = "" if text is None else str(text)
        return text

    def to_message(self) -> "Message":
        from flowpen.compat.message import Message

        return Message(text=self.get_text() if self.text_key in self.data else str(self.data))

    def to_dataframe(self) -> "Table":
        from flowpen.compat.dataframe import Table

        match list(self.data.values()):
            case [list(rows)] if all(isinstance(row, dict) for row in rows):
                return Table(rows)
        return Table([self])

    @classmethod
    def from_document(cls, document: Any) -> Self:
        return cls(data={**document.metadata, "text": document.page_content})

    def to_lc_document(self) -> Any:
        metadata = dict(self.data)
        text = str(metadata.pop(self.text_key, self.default_value))
        documents = importlib.import_module("langchain_core.documents")
        return documents.Document(page_content=text, metadata=metadata)

    @classmethod
    def from_lc_message(cls, message: Any) -> Self:
        return cls(text=message.content, metadata=message.to_json())

    def to_lc_message(self) -> Any:
        from flowpen.compat.message import Message

        if not self.data.keys() >= {"text", "sender"}:
            raise ValueError("only Data with the keys 'text' and 'sender' can be a message")
        return Message(text=self.data["text"], sender=self.data["sender"] or "AI").to_lc_message()

    def model_dump(self, *, mode: str = "python", **selection: Any) -> builtins.dict[str, Any]:
        """As in Langflow, all of it is dumped, whatever `include` or `exclude` say."""
        return super().model_dump(mode=mode)

    def _dumped_fields(self, mode: str, by_alias: bool) -> Mapping[str, Any]:
        if mode == "json":
            return _written_out(self.data)
        return super()._dumped_fields(mode, by_alias)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self.data:
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        return self.data[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "data":
            self.__dict__[name] = _own_dict(value)
        elif name == "text_key" or name.startswith("_") or self._has_setter(name):
            super().__setattr__(name, value)
        else:
            self.data[name] = value
            if name in self.model_fields:
                self.__dict__[name] = value

    def _has_setter(self, name: str) -> bool:
        return getattr(getattr(type(self), name, None), "fset", None) is not None

    def __delattr__(self, name: str) -> None:
        del (self.__dict__ if name.startswith("_") else self.data)[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.data]

    def __contains__(self, key: object) -> bool:
        return key in self.data

    def __add__(self, other: "JSON") -> "JSON":
        """Values under the same key are added where they can be. Otherwise the right one wins."""
        merged = self.data | other.data
        for key in self.data.keys() & other.data.keys():
            with contextlib.suppress(TypeError):
                merged[key] = self.data[key] + other.data[key]
        return JSON(data=merged)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, JSON) and self.data == other.data

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return f"JSON({', '.join(f'{name}={getattr(self, name)!r}' for name in _SETTINGS)})"

    def __str__(self) -> str:
        try:
            return serialize_data(_written_out(self.data))
        except (TypeError, ValueError):
            return str(self.data)


Data = JSON
Record = JSON


def data_of(item: Any, keys: Iterable[str], may_lack_keys: bool) -> Data:
    """From text, a dictionary, a LangChain document, or those `keys` of a model."""
    if isinstance(item, str):
        return Data(text=item)
    if is_instance(item, "langchain_core.documents", "Document"):
        return Data.from_document(item)
    if hasattr(type(item), "model_dump"):
        fields = item.model_dump()
        return Data(
            data={key: fields.get(key, "") if may_lack_keys else fields[key] for key in keys}
        )
    return Data(data=item)


def _own_dict(data: object) -> dict[str, Any]:
    if data is not None and not isinstance(data, dict):
        raise ValueError(f"data must be a dictionary, not {type(data).__name__}")
    return dict(data or {})


def _written_out(data: dict[str, Any]) -> dict[str, Any]:
    return {key: each.to_json() if hasattr(each, "to_json") else each for key, each in data.items()}


def serialize_data(data: object) -> str:
    return json.dumps(data, indent=4, default=custom_serializer)


def custom_serializer(value: Any) -> Any:
    match value:
        case datetime():
            return f"{value:%Y-%m-%d %H:%M:%S} UTC"
        case Decimal():
            return float(value)
        case UUID():
            return str(value)
        case bytes():
            return value.decode(errors="replace")
    if hasattr(type(value), "model_dump"):
        return value.model_dump()
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")
