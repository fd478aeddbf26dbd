"""Writes docs/limits.md from limits.md.in, with each figure read from the code."""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec

PAGE = Path(__file__).parents[1] / "docs" / "limits.md"
_TEMPLATE = Path(__file__).with_name("limits.md.in")
# `<module:NAME>`, `<module:Struct.field>` or `<module:MAPPING.key>`, and perhaps a unit.
_FIGURE = re.compile(r"<([\w.]+):(\w+)(?:\.(\w+))?(?: (\w+))?>")
_UNITS = {"KiB": 2**10, "MiB": 2**20, "kB": 1000, "days": 86_400, "minutes": 60}


def page() -> str:
    return _FIGURE.sub(lambda found: _figure(*found.groups()), _TEMPLATE.read_text())


def _figure(module: str, name: str, part: str | None, unit: str | None) -> str:
    value = getattr(import_module(module), name)
    if part:
        value = value[part] if isinstance(value, dict) else _default(value, part)
    if unit:
        amount = value.total_seconds() if hasattr(value, "total_seconds") else value
        return f"{amount / _UNITS[unit]:,.10g} {unit}"
    return f"{value:,.10g}"


def _default(struct: type[msgspec.Struct], name: str) -> Any:
    return {field.name: field.default for field in msgspec.structs.fields(struct)}[name]


if __name__ == "__main__":
    PAGE.write_text(page())
