"""What lasts as long as a run, whichever of its nodes asked for it first."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from itertools import count
from typing import Any, TypeVar

T = TypeVar("T")

_CLOSING_S = 1.0


class Lifetime:
    def __init__(self) -> None:
        self.call_numbers = count(1)
        self.cache: dict[str, Any] = {}
        """Unlike `Context.shared`, it is not kept over a pause."""
        self._made: dict[str, asyncio.Task[Any]] = {}
        self._holders: list[asyncio.Task[None]] = []
        self._ending = asyncio.Event()

    async def once(self, key: str, make: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """All who ask share one result. After a failure, the next to ask tries again."""
        task = self._made.get(key)
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = self._made[key] = asyncio.create_task(make())
        made: T = await asyncio.shield(task)
        return made

    async def hold(self, resource: AbstractAsyncContextManager[T]) -> T:
        """Enters it now and leaves it when the run ends, in one task, as task groups need."""
        entered: asyncio.Future[T] = asyncio.get_running_loop().create_future()

        async def keep() -> None:
            try:
                async with resource as value:
                    if not entered.done():
                        entered.set_result(value)
                        await self._ending.wait()
            except Exception as error:
                if not entered.done():
                    entered.set_exception(error)

        self._holders.append(asyncio.create_task(keep()))
        return await entered

    async def end(self) -> None:
        self._ending.set()
        if self._holders:
            await asyncio.wait(self._holders, timeout=_CLOSING_S)
        if tasks := [task for task in (*self._holders, *self._made.values()) if task.cancel()]:
            await asyncio.wait(tasks, timeout=_CLOSING_S)
