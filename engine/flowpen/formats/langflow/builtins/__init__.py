"""Langflow's built-ins that have a native version. Each is one function in one of these modules."""

import pkgutil
from importlib import import_module

from flowpen.formats.langflow.builtins.chat import text_reply
from flowpen.formats.langflow.mapping import Builtin

__all__ = ["BY_TYPE", "NATIVE", "text_reply"]

NATIVE = {
    value.class_name: value
    for module in pkgutil.iter_modules(__path__)
    for value in vars(import_module(f"{__name__}.{module.name}")).values()
    if isinstance(value, Builtin) and value is not text_reply
}
BY_TYPE = {label: builtin for builtin in NATIVE.values() for label in builtin.types}
