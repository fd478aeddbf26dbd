"""How a tool is shown to a model, and how a flow's author changes that."""

from typing import Any

from msgspec import Struct, field


def no_parameters() -> dict[str, Any]:
    return {"type": "object", "properties": {}}


class ToolSpec(Struct, frozen=True):
    name: str
    description: str = ""
    parameters: dict[str, Any] = field(default_factory=no_parameters)
    """The JSON Schema of an object. References in it start at its own root."""


class ToolEdit(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str = ""
    description: str = ""
    enabled: bool = True


class Offer(Struct, frozen=True):
    """One tool that a node in tool mode gives."""

    spec: ToolSpec
    output: str = ""
    """The output that is its result. Empty means all of them."""


class ToolMode(Struct, frozen=True, omit_defaults=True):
    """Such a node gives one output, `tools`, and runs its component once for each call."""

    offers: tuple[Offer, ...] | None = None
    """None if only the node's code can tell."""
    edits: dict[str, ToolEdit] = {}
    """By a tool's own name."""
