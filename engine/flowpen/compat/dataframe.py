"""DataFrame, also called Table. It is the only part of the SDK that loads pandas."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from flowpen.compat.data import Data
from flowpen.compat.message import Message

_CONTENT_COLUMNS = {"answer", "content", "output", "response", "result", "summary", "text"}
_SYSTEM_COLUMNS = {
    *("context_id", "edit", "error", "files", "flow_id", "sender", "sender_name", "session_id"),
    "timestamp",
}
_BLANK = r"^\s*$"

_Frame: Any = pd.DataFrame


class Table(_Frame):  # type: ignore[misc]
    _metadata = ["_text_key", "_default_value"]
    _text_key = "text"
    _default_value = ""

    def __init__(
        self, data: Any = None, text_key: str = "text", default_value: str = "", **options: Any
    ) -> None:
        super().__init__(_rows(data) if isinstance(data, list) else data, **options)
        self._text_key = text_key
        self._default_value = default_value

    @property
    def _constructor(self) -> Callable[..., "Table"]:
        # pandas passes lists of lists, and the index and columns by position.
        return lambda *arguments, **options: Table(pd.DataFrame(*arguments, **options))

    @property
    def text_key(self) -> str:
        return self._text_key

    @text_key.setter
    def text_key(self, column: str) -> None:
        if column not in self.columns:
            raise ValueError(f"the table has no column '{column}'")
        self._text_key = column

    @property
    def default_value(self) -> str:
        return self._default_value

    @default_value.setter
    def default_value(self, value: str) -> None:
        self._default_value = value

    def add_row(self, data: Any) -> Any:
        return self.add_rows([data])

    def add_rows(self, data: list[Any]) -> Any:
        rows = [row.data if isinstance(row, Data) else row for row in data]
        return pd.concat([self, Table(rows)], ignore_index=True)

    def to_data_list(self) -> list[Data]:
        return [Data(data=row) for row in self.to_dict("records")]

    def to_data(self) -> Data:
        return Data(results=self.to_dict("records"))

    def to_lc_documents(self) -> list[Any]:
        settings = {"text_key": self.text_key, "default_value": self.default_value}
        return [Data(data=row, **settings).to_lc_document() for row in self.to_dict("records")]

    def to_message(self) -> Message:
        return Message(text=_markdown(_tidied(self)))

    def smart_column_order(self) -> Any:
        return self if self.empty else self[sorted(self.columns, key=_column_rank)]

    def __bool__(self) -> bool:
        return not self.empty

    def __eq__(self, other: object) -> Any:
        return not self.empty and isinstance(other, pd.DataFrame) and super().__eq__(other)

    def __repr__(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            return str(super().__repr__())


DataFrame = Table


def _rows(items: list[Any]) -> list[Any]:
    if all(isinstance(item, Data) for item in items):
        return [item.data for item in items]
    if all(isinstance(item, dict) for item in items):
        return items
    raise ValueError("the rows of a table must be all Data or all dictionaries")


def _column_rank(column: object) -> int:
    name = str(column).lower()
    if name in _CONTENT_COLUMNS:
        return 0
    return 2 if name in _SYSTEM_COLUMNS or name.startswith("_") else 1


def as_text(table: Table, *, tidy: bool) -> str:
    table = table.replace(r"\r\n?", "\n", regex=True)
    table = _tidied(table) if tidy else table
    return _markdown(table.replace(r"^\n+|\n+$", "", regex=True))


def _tidied(table: Table) -> Any:
    return table.dropna(how="all").replace(_BLANK, "", regex=True).replace(r"\n+", "\n", regex=True)


def _markdown(table: Table) -> str:
    cells = table.replace(r"\n", "<br/>", regex=True).replace(r"\|", r"\\|", regex=True)
    return str(cells.to_markdown(index=False))
