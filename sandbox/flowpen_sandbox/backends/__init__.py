"""Where sandboxes come from. A backend knows nothing of runs or of the wire protocol.

It starts the guest (see `flowpen_sandbox.guest`) as PID 1 with the stream on its standard input, as
a user who is not root, with loopback as its only network and `SCRATCH` as its only writable folder.
"""

from dataclasses import dataclass
from typing import Protocol

from flowpen.errors import Unavailable
from flowpen_sandbox import Streams
from flowpen_sandbox.limits import Limits


@dataclass(eq=False)
class Instance:
    """A sandbox that has been started."""

    streams: Streams
    cgroup: str | None
    """The kind of cgroup that caps its total memory and processes, if one does."""
    host_uid: int


class Backend(Protocol):
    name: str

    async def start(self, tenant: str, limits: Limits) -> Instance:
        """Start a sandbox, or raise `Unavailable` with the remedy."""

    async def destroy(self, instance: Instance) -> str:
        """End all that is in a sandbox. The text is the remedy if it never became ready."""


def choose_backend(name: str) -> Backend:
    if name in ("auto", "bubblewrap"):
        from flowpen_sandbox.backends.bubblewrap import Bubblewrap

        return Bubblewrap()
    raise Unavailable(
        f"There is no sandbox backend '{name}'. Use this one:\n  export FLOWPEN_SANDBOX=bubblewrap"
    )
