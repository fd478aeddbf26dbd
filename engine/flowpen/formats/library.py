"""The components that the operator has added. Their code is known, and runs only in a sandbox."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

Sdk = Literal["flowpen", "langflow"]
"""Whose `Component` a class derives from."""

Origin = Literal["bundle", "path"]


class Added(Struct, frozen=True):
    name: str
    category: str
    origin: Origin
    module: str
    """Where it was found. Only the operator sees this."""
    digest: str
    sdk: Sdk
    class_name: str
    packages: tuple[str, ...]
    form: dict[str, Any]
    """Its node, as Langflow's editor would hold it."""

    @property
    def source(self) -> str:
        return str(self.form["template"]["code"]["value"])


class Library:
    def __init__(self, components: Iterable[Added] = (), revision: str = "") -> None:
        self.revision = revision
        self.named = {each.name: each for each in components}
        self.hashed: dict[str, list[Added]] = {}
        """By digest, the components that one source defines."""
        for each in self.named.values():
            self.hashed.setdefault(each.digest, []).append(each)


NOTHING_ADDED = Library()
