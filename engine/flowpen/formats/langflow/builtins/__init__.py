"""Langflow's built-ins that have a native version. Each is one function in one of these modules."""

from flowpen.formats.langflow.builtins import (
    agents,
    chat,
    control,
    data,
    models,
    prompt,
    providers,
    search,
    utilities,
    web,
)
from flowpen.formats.langflow.builtins.chat import text_reply
from flowpen.formats.langflow.mapping import Builtin

__all__ = ["BY_TYPE", "NATIVE", "text_reply"]

NATIVE = {
    value.class_name: value
    for module in (agents, chat, control, data, models, prompt, providers, search, utilities, web)
    for value in vars(module).values()
    if isinstance(value, Builtin) and value is not text_reply
}
BY_TYPE = {label: builtin for builtin in NATIVE.values() for label in builtin.types}
