"""All that crosses the wall.

The worker and a sandbox's link share one stream, divided into channels. The worker opens an odd
channel for each run and archive, and the link an even one for each outbound connection. A run's
channel carries frames of its own, which the link does not read. The others carry plain bytes.
"""

from typing import Annotated, Any

from msgspec import Meta, Struct

from flowpen.errors import Problem
from flowpen.host import Job, Notice, Outcome, Request
from flowpen.packages import Digest
from flowpen_sandbox.limits import Limits

MAX_CHANNEL = 2**32 - 1
MAX_CALLS = 1024
"""How many of a run's calls the worker serves at once. The run holds back the rest."""
MAX_COMPILED_SOURCE = 512 * 1024

ChannelId = Annotated[int, Meta(gt=0, le=MAX_CHANNEL)]


# Between the worker and the link.


class Setup(Struct):
    """The first frame. It holds no tenant data, since the parent reads it."""

    limits: Limits
    cgroup: bool
    """Whether the kernel caps the sandbox's total memory."""


class Ready(Struct, tag="ready"):
    """The wall is up."""

    uid: int
    landlock_abi: int


class Preload(Struct, tag="preload"):
    modules: list[str]


class Start(Struct, tag="start"):
    channel: ChannelId
    has_code: bool = True
    """Tenant code gets a process that no run has had, and no run gets it afterwards."""


class Release(Struct, tag="release"):
    """The run has finished, and its process says that it could take another."""

    channel: ChannelId


class Load(Struct, tag="load"):
    """The channel carries an environment's archive. The link closes it once that is unpacked."""

    channel: ChannelId
    digest: Digest


class Unload(Struct, tag="unload"):
    digest: Digest


class Connect(Struct, tag="connect"):
    channel: ChannelId
    run: ChannelId
    host: Annotated[str, Meta(min_length=1, max_length=255)]
    port: Annotated[int, Meta(gt=0, le=65535)]


class Credit(Struct, tag="credit"):
    """The reader has room for this many more bytes."""

    channel: ChannelId
    size: Annotated[int, Meta(gt=0, le=2**24)]


class Eof(Struct, tag="eof"):
    channel: ChannelId


class Close(Struct, tag="close", omit_defaults=True):
    """Each side sends one. On a run's channel, the worker's kills the run, and the link's says
    that nothing of the run is left."""

    channel: ChannelId
    problem: Problem | None = None


Control = Ready | Preload | Start | Release | Load | Unload | Connect | Credit | Eof | Close

CONNECTED = b"+"
"""The worker's first byte on a connection's channel. A refusal is a `Close` instead."""


# From a run to the worker, a list of them in each frame.


class Compiled(Struct, tag="compiled"):
    """The first message of a run whose `Work` lacks some bytecode. It lists all of it."""

    bytecode: list[bytes]


class Call(Struct, tag="call"):
    id: int
    request: Request


class Cancel(Struct, tag="cancel"):
    id: int


class Finished(Struct, tag="finished"):
    outcome: Outcome
    tidy: bool
    """Whether it leaves no process or file, so that nobody need wait for it to be cleared away."""
    stays: bool = False
    """Whether the process waits for another job."""


FromRun = Notice | Compiled | Call | Cancel | Finished


# From the worker to a run, one in each frame, after a first frame that holds the `Work`.


class Work(Struct):
    job: Job
    bytecode: list[bytes | None] = []
    """For each of `sources_in(job)`. It is empty for a source that could not be compiled."""


def sources_in(job: Job) -> list[str]:
    """The code of the job's Langflow components, unless there is too much to keep compiled."""
    nodes = (node for node in job.flow.graph.walk() if node.component == "langflow_component")
    sources = list(dict.fromkeys(node.code for node in nodes if node.code))
    return sources if sum(map(len, sources)) <= MAX_COMPILED_SOURCE else []


class Part(Struct, tag="part"):
    id: int
    value: Any


class Result(Struct, tag="result", omit_defaults=True):
    id: int
    value: Any = None
    error: Problem | None = None


ToRun = Part | Result
