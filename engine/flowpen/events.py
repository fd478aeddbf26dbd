"""What a running flow reports. An event's tag is its name on the SSE stream."""

from typing import Any, Literal

from msgspec import Struct

Round = tuple[int, ...]
"""For a node in a body, the index of each enclosing item or round, outermost first."""


class NodeStarted(Struct, tag="node.started", omit_defaults=True):
    node: str
    round: Round = ()


class NodeFinished(Struct, tag="node.finished", omit_defaults=True):
    node: str
    status: Literal["succeeded", "failed", "skipped", "cancelled"]
    round: Round = ()
    elapsed_ms: float = 0.0
    outputs: dict[str, Any] = {}
    """A preview: long values are cut."""
    error: str | None = None


class Token(Struct, tag="token"):
    text: str


class Log(Struct, tag="log", omit_defaults=True):
    message: str
    node: str | None = None


Event = NodeStarted | NodeFinished | Token | Log
