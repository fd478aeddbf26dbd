"""A run as the engine sees it: the job that it is given, and the host that it may call on.

The engine does not know that it is in a sandbox. There, its host is a wire to the worker's broker,
which implements the same protocol.
"""

from collections.abc import Callable
from typing import Annotated, Any, Protocol

from msgspec import Meta, Struct, structs

from flowpen.errors import Problem
from flowpen.events import Event
from flowpen.files import ReadFile, ReadSaved, SaveFile
from flowpen.flow import Flow
from flowpen.knowledge.requests import AddChunks, AddDocument, KnownKeys, Search
from flowpen.llm import ModelRequest, Name
from flowpen.packages import KeepPart
from flowpen.pauses import Pause, Resume
from flowpen.tools.grants import Authorize, Fetch, Grant, ReadContent, TakeTurn, UseStorage


class Callee(Struct):
    """A stored flow that a job may run inside itself."""

    flow: Flow
    id: str
    name: str
    description: str = ""


def callee_key(name: str, version: int) -> str:
    return f"{name}\n{version}"


class Job(Struct):
    flow: Flow
    run_id: str
    flow_id: str
    session_id: str
    inputs: dict[str, Any] = {}
    variables: dict[str, str] = {}
    secrets: list[str] = []
    """The values that are masked in all that the run reports."""
    grants: dict[str, Grant] = {}
    """The tool providers that it may use, by `grant_key`."""
    state: dict[str, Any] = {}
    """What the conversation's earlier runs left."""
    reaches_code: bool = False
    """Whether tenant code can run for it that is not in its own flow, such as a plugin."""
    packages: str = ""
    """The digest of the tenant's package environment, if its code is to have that."""
    libraries: tuple[str, ...] = ()
    """Modules that the server's own code will import for it."""
    callees: dict[str, Callee] = {}
    """All that it can reach, at any depth, by `callee_key`."""
    resume: Resume | None = None
    traced: bool = False
    """Whether its events also show what each node was given."""

    def has_code(self) -> bool:
        return self.reaches_code or self.flow.graph.has_code()


class Outcome(Struct):
    """How a job ended. Its reply is not here: that is its `token` events joined."""

    outputs: dict[str, Any] = {}
    error: Problem | None = None
    state: dict[str, Any] = {}
    """The values that it changed, of those that last for the conversation."""
    pause: Pause | None = None
    snapshot: str = ""
    """With a pause, what the job that goes on will need. It may hold secrets."""


class ChatMessage(Struct, tag="message"):
    """One message of a conversation. Sending it to the host stores it."""

    text: str
    sender: Name
    sender_name: Name
    session_id: Name
    context_id: Name = ""
    timestamp: Name = ""
    """Set by the host."""

    def as_record(self) -> dict[str, str]:
        return structs.asdict(self)


class HistoryRequest(Struct, tag="history"):
    """Its result is the newest matching messages of this flow, oldest first."""

    session_id: Name
    limit: Annotated[int, Meta(ge=0)]
    context_id: Name = ""
    sender: Name = ""
    sender_name: Name = ""
    include_this_run: bool = False
    every_session: bool = False

    def filters(self) -> dict[str, str]:
        """The fields that a message must have. An empty one matches all."""
        optional = {"context_id", "sender", "sender_name"}
        given = {name: value for name in optional if (value := getattr(self, name))}
        return given if self.every_session else {"session_id": self.session_id, **given}

    def matches(self, message: ChatMessage) -> bool:
        return all(getattr(message, name) == value for name, value in self.filters().items())


MAX_FROZEN_LENGTH = 2**20


class Frozen(Struct, tag="frozen"):
    """Keeps a frozen node's result. With none, it asks for the kept one, which may be empty."""

    key: Name
    result: Annotated[str, Meta(max_length=MAX_FROZEN_LENGTH)] = ""


Request = (
    ModelRequest
    | HistoryRequest
    | Fetch
    | ReadContent
    | TakeTurn
    | Authorize
    | Search
    | ReadFile
    | ReadSaved
    | SaveFile
    | UseStorage
    | KeepPart
    | AddChunks
    | AddDocument
    | KnownKeys
    | Frozen
)
Notice = Event | ChatMessage


class Host(Protocol):
    def notify(self, notice: Notice) -> None:
        """Pass on a notice without waiting. Notices and requests arrive in the order sent."""

    async def call(self, request: Request, on_part: Callable[[Any], None]) -> Any:
        """Serve a request, or raise `RunError`. Parts and results are JSON values."""
