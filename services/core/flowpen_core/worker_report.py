"""What a worker says of itself at each beat of its lease."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

SandboxState = Literal["starting", "idle", "busy", "closing"]


class HeldSandbox(Struct):
    tenant_id: str
    state: SandboxState
    runs: int
    lfx: bool


class Report(Struct):
    host: str
    reported_at: datetime
    draining: bool
    max_runs: int
    max_sandboxes: int
    cold_starts: int
    sandboxes: list[HeldSandbox]
