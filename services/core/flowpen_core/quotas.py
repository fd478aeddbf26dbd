"""A tenant's limits. Each default is well above what one team's real use reaches."""

from msgspec import Struct

from flowpen_sandbox.limits import Limits

_SANDBOX = Limits()


class Quotas(Struct, frozen=True):
    run_timeout_s: float = _SANDBOX.run_timeout_s
    memory_mb: int = _SANDBOX.memory_mb
    max_processes: int = _SANDBOX.max_processes
    max_concurrent_runs: int = 32
    """Further runs wait in the queue."""
    max_queued_runs: int = 1_000
    """Further runs are refused."""
    egress_allow: tuple[str, ...] = ()

    def for_sandbox(self) -> Limits:
        return Limits(self.run_timeout_s, self.memory_mb, self.max_processes)
