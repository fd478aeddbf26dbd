"""What the link and the parent say to each other. None of it is tenant data."""

import msgspec
from msgspec import Struct

from flowpen.errors import Problem
from flowpen_sandbox.messages import Preload

MAX_PACKET = 16 * 1024
ORDERS_PER_PACKET = 100


class Fork(Struct, tag="fork"):
    """Prepare a process for a run."""

    rehearse: bool
    with_code: bool


class Watch(Struct, tag="watch"):
    """The process has been given a job."""

    pid: int


class End(Struct, tag="end"):
    pid: int


class Forked(Struct, tag="forked"):
    """Comes with a socket to the process."""

    pid: int
    token: str
    """How the run names itself to the link's proxy."""


class Ended(Struct, tag="ended"):
    pid: int
    problem: Problem | None


Order = Fork | Watch | End | Preload
Report = Forked | Ended

ORDERS = msgspec.json.Decoder(list[Order])
REPORT = msgspec.json.Decoder(Report)
