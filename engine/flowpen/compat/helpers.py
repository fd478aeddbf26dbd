"""Functions that components import, mostly to turn values into text."""

import asyncio
import contextvars
import re
from collections import defaultdict
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from flowpen.compat.boundary import is_table
from flowpen.compat.data import Data
from flowpen.compat.encoding import to_json
from flowpen.compat.message import Message


def clean_string(text: str) -> str:
    """Empties blank lines, and leaves no more than one in a row."""
    return re.sub(r"(?m)^[^\S\n]*(?:\n[^\S\n]*)*$", "", text)


def unescape_string(text: str) -> str:
    return text.replace("\\n", "\n")


def safe_convert(data: Any, *, clean_data: bool = False) -> Any:
    if isinstance(data, Message):
        return data.text
    if isinstance(data, Data):
        return f"```json\n{to_json(data.data, indent=2)}\n```"
    if is_table(data):
        from flowpen.compat.dataframe import as_text

        return as_text(data, tidy=clean_data)
    return clean_string(str(data))


def data_to_text_list(template: str, data: Any) -> tuple[list[str], list[Data]]:
    items = [] if data is None else [data] if isinstance(data, Data) else data
    records = [item if isinstance(item, Data) else Data(text=str(item)) for item in items]
    return [template.format_map(_variables(record.data)) for record in records], records


def _variables(data: dict[str, Any]) -> dict[str, Any]:
    variables = defaultdict(str, data)
    if isinstance(inner := data.get("data"), dict):
        variables.update(inner)
    elif data.get("error"):
        variables["text"] = data["error"]
    variables["data"] = data
    return variables


def data_to_text(template: str, data: Any, sep: str | None = "\n") -> str:
    texts, _ = data_to_text_list(template, data)
    return ("\n" if sep is None else sep).join(texts)


records_to_text = data_to_text


def messages_to_text(template: str, messages: Message | list[Message]) -> str:
    items = [messages] if isinstance(messages, Message) else messages
    return "\n".join(template.format_map(item.model_dump()) for item in items)


def docs_to_data(documents: list[Any]) -> list[Data]:
    return [Data.from_document(document) for document in documents]


def run_until_complete(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """Works also in a thread that is already running an event loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(contextvars.copy_context().run, asyncio.run, coroutine).result()
