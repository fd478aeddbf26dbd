"""The event loop that a run's components share if they use LangChain or lfx.

It has a thread of its own. Their async methods often block, as in `self.llm.invoke(...)`. On the
engine's loop that would stall the other nodes, and the very call that it waits for.
"""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Self, TypeVar

from flowpen.component import Context

T = TypeVar("T")


class Lane:
    def __init__(self) -> None:
        self._engine = asyncio.get_running_loop()
        self._loops: list[asyncio.AbstractEventLoop] = []
        self._blocked: set[asyncio.AbstractEventLoop | None] = set()

    @classmethod
    async def of(cls, context: Context) -> "Lane":
        return await context.lifetime.once(__name__, lambda: context.lifetime.hold(Lane()))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for loop in self._loops:
            loop.call_soon_threadsafe(loop.stop)

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Called by the engine."""
        return await _joined(work, self._free_loop())

    async def in_engine(self, work: Coroutine[Any, Any, T]) -> T:
        return await _joined(work, self._engine)

    def wait_for_engine(self, work: Coroutine[Any, Any, T]) -> T:
        """If this blocks the lane, a component that the work leads to gets another."""
        if (own := asyncio._get_running_loop()) is self._engine:
            work.close()
            raise RuntimeError("this would block the run: await the async method instead")
        self._blocked.add(own)
        try:
            return _submitted(work, self._engine).result()
        finally:
            self._blocked.discard(own)

    def _free_loop(self) -> asyncio.AbstractEventLoop:
        for loop in self._loops:
            if loop not in self._blocked:
                return loop
        self._loops.append(loop := asyncio.new_event_loop())
        threading.Thread(target=_serve, args=(loop,), daemon=True).start()
        return loop


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    asyncio.set_event_loop(loop)
    while True:
        with suppress(SystemExit, KeyboardInterrupt):  # Whoever awaits the task gets these.
            loop.run_forever()
            return loop.close()


def _submitted(work: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, loop)


async def _joined(work: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop) -> T:
    return await asyncio.wrap_future(_submitted(work, loop))
