"""Named id types, so that one cannot be passed for another."""

import os
import time
from datetime import UTC, datetime
from typing import NewType
from uuid import UUID

TenantId = NewType("TenantId", str)
FlowId = NewType("FlowId", str)
RunId = NewType("RunId", str)
Leg = NewType("Leg", str)
"""A run from its start, or from a resume, until it ends or pauses."""


def new_id() -> str:
    """A version 7 UUID. These grow with time, so new rows land together in an index."""
    raw = bytearray((time.time_ns() // 1_000_000).to_bytes(6) + os.urandom(10))
    raw[6] = 0x70 | raw[6] & 0x0F
    raw[8] = 0x80 | raw[8] & 0x3F
    return str(UUID(bytes=bytes(raw)))


def first_id_at(moment: datetime) -> str:
    """Less than every id made from this moment on, and more than every earlier one."""
    return str(UUID(bytes=int(moment.timestamp() * 1000).to_bytes(6) + bytes(10)))


def now() -> datetime:
    return datetime.now(UTC)


def leg_of(run_id: RunId, resumes: int) -> Leg:
    return Leg(f"{run_id}+{resumes}" if resumes else run_id)


SERVER_TENANT = TenantId("00000000-0000-0000-0000-000000000000")
"""The server's own errands run as this one, so that they share a sandbox with nobody's code."""
