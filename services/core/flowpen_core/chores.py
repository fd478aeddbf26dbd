"""Work that a process keeps at: in the background for as long as it runs, or until it is done."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from flowpen.errors import Unavailable

T = TypeVar("T")

logger = logging.getLogger("flowpen")

_RETRY_S = 0.5


async def every(interval_s: float, chore: Callable[[], Awaitable[object]]) -> None:
    """A failure is logged, and the chore is done again the next time."""
    while True:
        try:
            await chore()
        except Unavailable as error:
            logger.warning("A routine task must wait: %s", error)
        except Exception:
            logger.exception("A routine task failed")
        await asyncio.sleep(interval_s)


async def patiently(work: Callable[[], Awaitable[T]], for_s: float = math.inf) -> T:
    """Wait out a full disk, or a database that is away."""
    deadline = time.monotonic() + for_s
    while True:
        try:
            return await work()
        except Unavailable:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(_RETRY_S)


@asynccontextmanager
async def doing(*chores: Coroutine[Any, Any, object]) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(chore) for chore in chores]
    try:
        yield
    finally:
        await stop(*tasks)


async def stop(*tasks: asyncio.Task[Any]) -> None:
    """Insists, because redis-py can swallow a cancellation on Python 3.11."""
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=1)
    await asyncio.gather(*tasks, return_exceptions=True)
