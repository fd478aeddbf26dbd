"""Tells code that only computes from code that may wait.

A plain method gets a thread so that it may block, but handing over to a thread takes longer than
most small components do. This decides speed only: the sandbox's limits hold either way.
"""

import dis
from collections.abc import Iterable
from types import CodeType
from typing import Any

from flowpen.compat.content import Properties
from flowpen.compat.data import Data
from flowpen.formats.langflow.custom_code import names
from flowpen.formats.langflow.custom_code.outline import Import

_COMPUTING_MODULES = {
    *("ast", "base64", "collections", "copy", "csv", "dataclasses", "datetime", "decimal", "enum"),
    *("functools", "hashlib", "itertools", "json", "math", "operator", "random", "re", "string"),
    *("textwrap", "typing", "uuid", "zoneinfo"),
}
_WAITING_NAMES = {
    *("__import__", "eval", "exec", "get_messages", "importlib", "open", "run_until_complete"),
    "sys",
    # What a method logs goes out while it works only if the event loop is free.
    *("log", "logger", "print"),
}
_IMPORT = dis.opmap["IMPORT_NAME"]


def may_wait(imports: list[Import], code: Iterable[CodeType]) -> bool:
    return any(map(_import_may_wait, imports)) or any(
        _IMPORT in part.co_code[::2] or not _WAITING_NAMES.isdisjoint(part.co_names)
        for part in code
    )


def _import_may_wait(found: Import) -> bool:
    if names.is_ours_to_serve(found.module):
        home = names.home_of(found.module, found.name or "") or names.DATAFRAME
        is_computing = home == names.DATAFRAME or names.is_light(home)
        return not is_computing or (found.alias is not None and found.name in _WAITING_NAMES)
    is_computing = found.module.partition(".")[0] in _COMPUTING_MODULES
    return not is_computing and found.module != names.DATAFRAME


def is_inert(value: Any) -> bool:
    """Whether a value is mere data. The methods of other objects, such as a client, may wait."""
    if type(value) is list:
        return all(map(is_inert, value))
    if type(value) is dict:
        return all(map(is_inert, value.values()))
    if isinstance(value, Data):
        return is_inert(value.data)
    return isinstance(value, str | int | float | Properties | None)


def is_live(value: Any) -> bool:
    """Whether one of the engine's values holds an object, such as a tool or a retriever."""
    if type(value) is list:
        return any(map(is_live, value))
    if type(value) is dict:
        return any(map(is_live, value.values()))
    return not isinstance(value, str | int | float | bytes | list | dict | None)
