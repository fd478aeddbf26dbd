"""Shares something scarce between tenants: each has a few turns, and waits only for its own."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")


class Turns:
    def __init__(self, at_once: int = 1) -> None:
        self._at_once = at_once
        self._in_use: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    def of(self, tenant_id: str) -> asyncio.Semaphore:
        return self._in_use.setdefault(tenant_id, asyncio.Semaphore(self._at_once))

    async def take(self, tenant_id: str, start: Callable[[], Awaitable[T]]) -> T:
        """For work that cannot be stopped, such as a thread's. It keeps its turn until it ends."""
        turn = self.of(tenant_id)
        await turn.acquire()

        async def work() -> T:
            try:
                return await start()
            finally:
                turn.release()

        return await asyncio.shield(work())
