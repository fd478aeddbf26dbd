"""Hands admitted runs to workers. The database is the truth; a queue holds only ids."""

import asyncio
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

from flowpen_core.ids import RunId, TenantId


@dataclass(frozen=True)
class Ticket:
    run_id: RunId
    tenant_id: TenantId
    max_concurrent_runs: int


class RunQueue(Protocol):
    async def push(self, ticket: Ticket, stored: Awaitable[None] | None = None) -> None:
        """`stored` is the write that adds the run, if it is still under way."""

    async def take(self) -> Ticket:
        """Wait for a run whose tenant is below its limit. Tenants take turns."""

    async def done(self, ticket: Ticket) -> None:
        """Free the place that a taken run held."""

    async def cancel(self, run_id: RunId) -> None:
        """Tell whichever worker holds the run to end it."""

    def on_cancel(self, listener: Callable[[RunId], None]) -> None: ...


class LocalQueue:
    """For an API and a worker in one process."""

    def __init__(self) -> None:
        self._waiting: dict[TenantId, deque[Ticket]] = {}
        self._running: Counter[TenantId] = Counter()
        self._limits: dict[TenantId, int] = {}
        self._turns: dict[TenantId, None] = {}
        """The tenants that have a run waiting and room for it, next in turn first."""
        self._changed = asyncio.Event()
        self._listeners: list[Callable[[RunId], None]] = []

    async def push(self, ticket: Ticket, stored: Awaitable[None] | None = None) -> None:
        # A run that can start at once need not wait for its write. The worker's claim follows that
        # write in the same database, and so can share its commit.
        is_next = not self._turns and self._running[ticket.tenant_id] < ticket.max_concurrent_runs
        if stored and not is_next:
            await stored
        self._waiting.setdefault(ticket.tenant_id, deque()).append(ticket)
        self._limits[ticket.tenant_id] = ticket.max_concurrent_runs
        self._offer_turn(ticket.tenant_id)

    async def take(self) -> Ticket:
        while not self._turns:
            self._changed.clear()
            await self._changed.wait()
        tenant_id = next(iter(self._turns))
        del self._turns[tenant_id]
        ticket = self._waiting[tenant_id].popleft()
        if not self._waiting[tenant_id]:
            del self._waiting[tenant_id]
        self._running[tenant_id] += 1
        self._offer_turn(tenant_id)
        return ticket

    async def done(self, ticket: Ticket) -> None:
        self._running[ticket.tenant_id] -= 1
        self._offer_turn(ticket.tenant_id)

    async def cancel(self, run_id: RunId) -> None:
        for listener in self._listeners:
            listener(run_id)

    def on_cancel(self, listener: Callable[[RunId], None]) -> None:
        self._listeners.append(listener)

    def _offer_turn(self, tenant_id: TenantId) -> None:
        if tenant_id in self._waiting and self._running[tenant_id] < self._limits[tenant_id]:
            self._turns[tenant_id] = None
            self._changed.set()
