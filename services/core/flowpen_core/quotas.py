"""A tenant's limits. Each default is well above what one team's real use reaches."""

import math
from datetime import timedelta

from msgspec import Struct

from flowpen_sandbox.limits import Limits

_SANDBOX = Limits()


class Quotas(Struct, frozen=True):
    run_timeout_s: float = _SANDBOX.run_timeout_s
    memory_mb: int = _SANDBOX.memory_mb
    max_processes: int = _SANDBOX.max_processes
    packages_mb: int = _SANDBOX.packages_mb
    max_concurrent_runs: int = 32
    """Further runs wait in the queue."""
    max_queued_runs: int = 1_000
    """Further runs are refused."""
    max_requests_per_s: int = 1_000
    """In each API process, and more than one can serve. A large body counts as several."""
    max_stored_mb: int = 10_240
    """Flows, code, files, runs, events and chat history: about five million short runs."""
    max_retention_days: float = 30.0
    """How long ended runs and their events are kept."""
    retention_days: float | None = None
    """The tenant's own choice, which counts if it is shorter."""
    egress_allow: tuple[str, ...] = ()
    public_web: bool = True
    """Whether ports 80 and 443 of all public addresses are open too."""

    @property
    def kept_for(self) -> timedelta:
        return timedelta(days=min(self.retention_days or math.inf, self.max_retention_days))

    def for_sandbox(self) -> Limits:
        return Limits(
            self.run_timeout_s, self.memory_mb, self.max_processes, packages_mb=self.packages_mb
        )
