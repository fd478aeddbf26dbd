"""Gets a sandbox for a run whose tenant has no warm one.

The run stays queued meanwhile, and is offered to other workers too. So a worker that is full,
broken or killed at this point costs the run only time.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from time import monotonic

from cachetools import FIFOCache

from flowpen.errors import Problem, Unavailable
from flowpen_core.core import Core
from flowpen_core.ids import RunId
from flowpen_core.store.claims import Place
from flowpen_sandbox.sandbox import Sandbox
from flowpen_worker.pool import SandboxPool

logger = logging.getLogger("flowpen.worker")

_PASS_ON_AFTER_S = 0.5


class ColdStarts:
    def __init__(self, core: Core, pool: SandboxPool) -> None:
        self._core = core
        self._pool = pool
        self._waiting: dict[RunId, asyncio.Timeout] = {}
        self._failing_since: FIFOCache[RunId, float] = FIFOCache(10_000)
        self._stopped = False

    def is_warm(self, place: Place) -> bool:
        return self._pool.is_warm(place.tenant_id, place.quotas.for_sandbox())

    def stop(self) -> None:
        self._stopped = True
        for wait in self._waiting.values():
            wait.reschedule(0)

    @asynccontextmanager
    async def sandbox_for(
        self, run_id: RunId, place: Place
    ) -> AsyncIterator[Sandbox | Problem | None]:
        """A problem says that the run should fail with it, and None that it should be left."""
        if self._stopped or run_id in self._waiting:
            yield None
            return
        got: Sandbox | Problem | None = None
        began, held = monotonic(), self._pool.held(place.tenant_id, place.quotas.for_sandbox())
        async with AsyncExitStack() as stack:
            try:
                async with asyncio.timeout(None) as self._waiting[run_id]:
                    try:
                        got = await stack.enter_async_context(held)
                    finally:
                        del self._waiting[run_id]
            except TimeoutError:
                pass
            except Unavailable as error:
                got = await self._failed(run_id, began, error)
            yield got

    async def _failed(self, run_id: RunId, began: float, error: Unavailable) -> Problem | None:
        """Other workers, if there can be any, get a lease's time to do better."""
        settings = self._core.settings
        if run_id not in self._failing_since:
            logger.warning("No sandbox could be started: %s", error)
        failing_s = monotonic() - self._failing_since.setdefault(run_id, began)
        if not settings.redis_url or failing_s > settings.lease_s:
            return error.problem
        await asyncio.sleep(_PASS_ON_AFTER_S)
        await self._core.queue.push(run_id)
        return None
