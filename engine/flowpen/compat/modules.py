"""Serves the imports of a component. No other code sees our `lfx`, so the real one can coexist."""

import ast
import builtins
import contextlib
import copy
import importlib
import sys
import warnings
from collections.abc import Mapping, Sequence
from functools import cache
from types import ModuleType
from typing import Any, NoReturn

from flowpen.formats.langflow.custom_code import names
from flowpen.formats.langflow.custom_code.outline import Import

__all__ = ["ast", "contextlib", "copy", "importlib", "sys", "warnings"]

_PATHS = {path.rsplit(".", cut)[0] for path in names.MODULES for cut in range(path.count(".") + 1)}


class _Module(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if home := names.home_of(self.__name__, name):
            return getattr(importlib.import_module(home), name)
        if (path := f"{self.__name__}.{name}") in _PATHS:
            return _module(path)
        raise AttributeError(f"Flowpen's SDK has no {self.__name__}.{name}")


@cache
def _module(path: str) -> ModuleType:
    if path not in _PATHS:
        raise ModuleNotFoundError(f"Flowpen's SDK has no module {path}", name=path)
    return _Module(path)


def _import(
    name: str,
    globals: Mapping[str, Any] | None = None,
    locals: Mapping[str, Any] | None = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> ModuleType:
    if name.startswith("langchain."):
        return _from_langchain(name, fromlist or ())
    if not names.is_ours_to_serve(name):
        return builtins.__import__(name, globals, locals, fromlist, level)
    module = _module(name)
    return module if fromlist else _module(name.partition(".")[0])


def _from_langchain(path: str, wanted: Sequence[str]) -> ModuleType:
    """Most of what LangChain had before 1.0 has moved to langchain-classic."""
    try:
        module = builtins.__import__(path, fromlist=wanted)
    except ModuleNotFoundError as error:
        if not wanted or error.name == "langchain":
            raise
        module = ModuleType(path)
    if not (moved := [name for name in wanted if not hasattr(module, name)]):
        return module
    classic = builtins.__import__(path.replace(".", "_classic.", 1), fromlist=moved)
    both = ModuleType(path)
    for name in wanted:
        if hasattr(home := classic if name in moved else module, name):
            setattr(both, name, getattr(home, name))
    return both


BUILTINS: dict[str, Any] = {**vars(builtins), "__import__": _import}
"""A component's built-in names, with those that it need not import."""


class _Unavailable:
    """Stands for a failed import until it is used, as many are only there for annotations."""

    def __init__(self, error: ImportError) -> None:
        self._error = error

    def _fail(self, *arguments: Any, **options: Any) -> NoReturn:
        raise copy.copy(self._error)

    __getattr__ = __call__ = __getitem__ = __iter__ = __contains__ = __bool__ = __str__ = _fail
    __eq__ = __or__ = __ror__ = __instancecheck__ = __mro_entries__ = _fail
    __hash__ = object.__hash__


def bind(imports: list[Import], used: frozenset[str]) -> dict[str, Any]:
    """The names that the imports give. Slow ones are loaded only if they are among `used`."""
    bound = {}
    for each in imports:
        if each.bound_name in used or _is_quick(each):
            try:
                bound[each.bound_name] = _imported(each)
            except ImportError as error:
                bound[each.bound_name] = _Unavailable(error)
    return bound


def _is_quick(found: Import) -> bool:
    if names.is_ours_to_serve(found.module):
        home = names.home_of(found.module, found.name or "")
        return home is None or home in sys.modules
    return found.module in sys.modules or found.module.partition(".")[0] in sys.stdlib_module_names


def _imported(found: Import) -> Any:
    module, name, alias = found
    if name is None:
        return _import(module, fromlist=["__name__"] if alias else ())
    try:
        return getattr(_import(module, fromlist=[name]), name)
    except AttributeError:
        raise ImportError(f"cannot import name '{name}' from '{module}'", name=module) from None


def _from_home(home: str, name: str) -> Any:
    return getattr(importlib.import_module(home), name)


def load_light_names() -> None:
    for path, homes in names.MODULES.items():
        if light := _light(homes):
            vars(_module(path)).update(light)
    BUILTINS.update(_light(names.PRE_IMPORTED))


def _light(homes: names.Homes) -> dict[str, Any]:
    return {name: _from_home(home, name) for name, home in homes.items() if names.is_light(home)}
