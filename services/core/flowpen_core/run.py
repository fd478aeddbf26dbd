"""A run as callers see it."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct, field

from flowpen.errors import Problem
from flowpen_core.errand import Errand
from flowpen_core.ids import FlowId, RunId

Status = Literal["queued", "running", "paused", "succeeded", "failed", "cancelled"]
FINAL: frozenset[Status] = frozenset({"succeeded", "failed", "cancelled"})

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

    def final_status(self) -> Status:
        if self.error is None:
            return "succeeded"
        return "cancelled" if self.error is CANCELLED else "failed"


class Run(Result, kw_only=True):
    id: RunId
    flow_id: FlowId
    flow_version: int
    session_id: str
    status: Status
    pause: None = None
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None


class RunStarted(Struct, tag="run.started"):
    id: RunId
    flow_id: FlowId
    session_id: str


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
