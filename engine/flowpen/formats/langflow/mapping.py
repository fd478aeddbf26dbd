"""What it takes to map one of Langflow's built-ins to one of our components."""

from collections.abc import Callable, Collection
from typing import Any, Literal

from msgspec import Struct

from flowpen.flow import Node
from flowpen.formats.langflow.known_code import KnownCode
from flowpen.formats.langflow.settings import Settings

Role = Literal[
    "chat input", "text input", "chat output", "text output", "history", "router", "loop"
]


class Listing(Struct, frozen=True):
    """How the catalog shows it, under the names of the newest release."""

    category: str
    type: str
    title: str
    outputs: dict[str, tuple[str, str]]
    """By name, each output's method and type."""
    hints: dict[str, dict[str, Any]] = {}
    """By field, what cannot be told from how the mapping reads it."""


class Builtin(Struct, frozen=True):
    lower: Callable[[Settings], Node]
    class_name: str
    types: Collection[str]
    """Its labels, which count only for a node that has no code."""
    outputs: dict[str, str | None]
    """Our output for each method that a release gave it. None for one that we cannot give."""
    ignores: Collection[str]
    """Fields that change nothing here. Any other that is set and not read is refused."""
    inherits: Collection[str]
    """The methods that its own source does not define."""
    role: Role | None
    listing: Listing | None

    def has_method(self, method: str, code: KnownCode | None) -> bool:
        is_there = code is None or method in self.inherits or code.defines(method)
        return is_there and method in self.outputs


def builtin(
    class_name: str,
    *types: str,
    outputs: dict[str, str | None],
    ignores: Collection[str] = (),
    inherits: Collection[str] = (),
    role: Role | None = None,
    listing: Listing | None = None,
) -> Callable[[Callable[[Settings], Node]], Builtin]:
    return lambda lower: Builtin(
        lower, class_name, (class_name, *types), outputs, ignores, inherits, role, listing
    )
