"""A run as callers see it."""

from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct, field, structs

from flowpen.errors import Problem
from flowpen.host import ChatMessage
from flowpen.pauses import Pause, Reply
from flowpen_core.errand import Errand
from flowpen_core.ids import FlowId, RunId

Status = Literal["queued", "running", "paused", "succeeded", "failed", "cancelled"]
FINAL: frozenset[Status] = frozenset({"succeeded", "failed", "cancelled"})
AT_REST: frozenset[Status] = FINAL | {"paused"}

SOURCES = "$sources"
"""Among the outputs of a run that `cites`: the passages that its searches found."""

CANCELLED = Problem("cancelled", "the run was cancelled")
WORKER_LOST = Problem("worker_lost", "its worker stopped during the run, which was not run again")
INTERNAL_ERROR = Problem("internal_error", "the server failed during the run; its log says why")


class Usage(Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0

    def add(self, input_tokens: int, output_tokens: int) -> None:
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens
        self.total_tokens += input_tokens + output_tokens


class Result(Struct):
    """What a run leaves. A run that fails keeps the text that it had streamed."""

    text: str = ""
    outputs: dict[str, Any] = {}
    error: Problem | None = None
    usage: Usage = field(default_factory=Usage)
    pause: Pause | None = None
    truncated: bool = False
    """A limit of tokens cut its last model's answer short, or its caller's limit cut any."""

    @property
    def reply(self) -> str:
        """For clients that read only text. A flow that says nothing is heard by its outputs."""
        outputs = {name: value for name, value in self.outputs.items() if name != SOURCES}
        if self.text or not outputs:
            return self.text
        only = next(iter(outputs.values())) if len(outputs) == 1 else outputs.get("content")
        return only if isinstance(only, str) else msgspec.json.encode(outputs).decode()

    def after(self, earlier: "Result | None") -> "Result":
        """With what the run had said and used before it paused."""
        if earlier is None:
            return self
        usage = structs.replace(earlier.usage)
        usage.add(self.usage.input_tokens, self.usage.output_tokens)
        truncated = earlier.truncated or self.truncated
        return structs.replace(
            self, text=earlier.text + self.text, usage=usage, truncated=truncated
        )

    def final_status(self) -> Status:
        if self.error is None:
            return "paused" if self.pause else "succeeded"
        return "cancelled" if self.error is CANCELLED else "failed"


class Run(Result, kw_only=True):
    id: RunId
    flow_id: FlowId
    flow_version: int
    session_id: str
    status: Status
    resumes: int = 0
    """How often it has gone on after a pause."""
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None


class RunStarted(Struct, tag="run.started"):
    id: RunId
    flow_id: FlowId
    session_id: str


class RunPaused(Struct, tag="run.paused"):
    id: RunId
    resumes: int
    pause: Pause


class Leavings(Struct):
    """What is stored of a run beside its result, and not shown with it."""

    said: list[ChatMessage] = []
    state: dict[str, Any] = {}
    snapshot: str = ""


class RunRequest(Struct, omit_defaults=True):
    """What is stored of a caller's request, for the worker that takes it up."""

    inputs: dict[str, Any] = {}
    files: list[str] = []
    """The stored files that its caller gave it, and may read."""
    new_session: bool = False
    """The session was made for this run, so it has no history to read."""
    errand: Errand | None = None
    """What to run, if there is no stored flow."""
    traceparent: str = ""
    """The request's span, if traces are on. A job in the queue holds only the run's id."""
    only_flow: FlowId | None = None
    """The one that its caller's key is limited to."""
    reply: Reply | None = None
    """To its last pause."""
    user: str = ""
    """Its caller's name for the person whom it runs for."""
    is_turn: bool = False
    """Whether a stored turn of a conversation waits for its answer."""
    cites: bool = False
    history: list[ChatMessage] = []
    """The start of its conversation, which its caller keeps."""
    instructions: str = ""
    """Its caller's, for the models that it asks."""
    model_options: dict[str, Any] = {}
    """Likewise, named as in `ChatRequest.options`."""
    only_node: str | None = None
    """The node that runs alone, with inputs in place of the rest of its flow."""
    span: dict[str, str] = {}
    """The tweaks that chose a part of the flow. Unlike the others, they outlast the run."""
    traced: bool = False
