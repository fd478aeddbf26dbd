"""Where sandboxes come from. A backend knows nothing of runs or of the wire protocol.

It starts the guest (see `flowpen_sandbox.guest`) as PID 1, as a user who is not root, with loopback
as its only network, and `SCRATCH` and the folder of packages to write in. The stream is a socket on
the guest's standard input, or else pipes on its standard input and output.
"""

from dataclasses import dataclass
from typing import Protocol

from msgspec import Struct

from flowpen.errors import Unavailable
from flowpen_sandbox import Streams
from flowpen_sandbox.backends.automatic import Automatic
from flowpen_sandbox.limits import Limits


class Options(Struct, frozen=True):
    """Which backend, and what the operator has set for it."""

    backend: str = "auto"
    image: str = ""
    """Empty means the one that `flowpen image` builds."""
    runtime: str = ""
    """Empty means the engine's default."""
    cpus: float = 2.0
    """Cores for each tenant's container. Two let one run compute while others are served."""
    namespace: str = "flowpen-sandboxes"
    """For tenants' pods."""
    pythons: tuple[str, ...] = ()
    """Further interpreters, which bubblewrap shows to plugins."""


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


def choose_backend(options: Options) -> Backend | Automatic:
    def bubblewrap() -> Backend:
        from flowpen_sandbox.backends.bubblewrap import Bubblewrap

        return Bubblewrap(pythons=options.pythons)

    def docker() -> Backend:
        from flowpen_sandbox.backends.docker import Docker

        return Docker(options)

    def kubernetes() -> Backend:
        from flowpen_sandbox.backends.kubernetes import Kubernetes

        return Kubernetes(options)

    makers = {"bubblewrap": bubblewrap, "docker": docker, "kubernetes": kubernetes}
    if options.backend == "auto":
        # Bubblewrap has no other runtime, and one that was asked for is never dropped.
        return docker() if options.runtime else Automatic(bubblewrap, docker)
    if options.backend not in makers:
        raise Unavailable(
            f"There is no sandbox backend '{options.backend}'. Set FLOWPEN_SANDBOX to auto, or to"
            f" one of these: {', '.join(makers)}"
        )
    if options.backend == "bubblewrap" and options.runtime:
        raise Unavailable(
            "Bubblewrap has no runtimes. Unset FLOWPEN_SANDBOX_RUNTIME, or use Docker."
        )
    return makers[options.backend]()
