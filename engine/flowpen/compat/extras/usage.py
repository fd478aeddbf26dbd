"""The tokens that a LangChain model says it has used."""

from typing import Any

from flowpen.compat.content import Usage


def extract_usage_from_message(message: Any) -> Usage | None:
    counts = getattr(message, "usage_metadata", None)
    return Usage(**{name: counts.get(name) for name in Usage.model_fields}) if counts else None


def accumulate_usage(existing: Usage | None, new: Usage | None) -> Usage | None:
    """The chunks of a stream each carry the counts so far."""
    if existing is None or new is None:
        return new if existing is None else existing
    read = max(each.input_tokens or 0 for each in (existing, new))
    wrote = max(each.output_tokens or 0 for each in (existing, new))
    return Usage(input_tokens=read, output_tokens=wrote, total_tokens=read + wrote)
