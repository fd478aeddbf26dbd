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
    inputs: dict[str, Any] = {}
    """In a traced run, a preview of the fields that came from references."""


class Token(Struct, tag="token"):
    text: str


class Log(Struct, tag="log", omit_defaults=True):
    message: str
    node: str | None = None


class ToolStarted(Struct, tag="tool.started", omit_defaults=True):
    call: str
    tool: str
    node: str
    arguments: Any
    """A preview."""
    parent: str | None = None
    """The call that this one is made for, as by a sub-agent."""


class ToolProgress(Struct, tag="tool.progress", omit_defaults=True):
    call: str
    message: str
    node: str | None = None
    status: str | None = None
    """Of that node, if it is one of a sub-flow."""
    done: float | None = None
    total: float | None = None


class ToolFinished(Struct, tag="tool.finished", omit_defaults=True):
    call: str
    tool: str
    status: Literal["succeeded", "failed", "cancelled"]
    elapsed_ms: float = 0.0
    result: str | None = None
    """The start of what the model reads."""
    error: str | None = None


class Thought(Struct, tag="thought", omit_defaults=True):
    """What an agent reasoned in one step, and what that step cost."""

    node: str
    step: int
    text: str
    input_tokens: int = 0
    output_tokens: int = 0
    parent: str | None = None


Event = (
    NodeStarted | NodeFinished | Token | Log | ToolStarted | ToolProgress | ToolFinished | Thought
)
