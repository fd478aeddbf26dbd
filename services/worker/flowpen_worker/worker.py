"""Takes runs from the queue, and sees each one to its end."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

from flowpen.errors import Problem, Unavailable
from flowpen_core.chores import doing, every, patiently
from flowpen_core.core import Core
from flowpen_core.ids import RunId, new_id, now
from flowpen_core.knowledge import editions
from flowpen_core.monitoring import logs
from flowpen_core.run import CANCELLED, INTERNAL_ERROR, WORKER_LOST, Leavings, Result
from flowpen_core.store import leases, retention
from flowpen_core.store.claims import Claim, Place
from flowpen_core.worker_report import Report
from flowpen_sandbox.sandbox import Sandbox
from flowpen_worker.assignment import Interrupt
from flowpen_worker.claimed import carry_out
from flowpen_worker.cold_starts import ColdStarts
from flowpen_worker.executor import Executor
from flowpen_worker.knowledge.ingestion import Ingestion
from flowpen_worker.webhooks import WebhookSender

logger = logging.getLogger("flowpen.worker")

_LAST_COMMITS_S = 5.0
_WEBHOOKS_EVERY_S = 0.5
_PAUSES_EVERY_S = 1.0
_EXPIRE_EVERY_S = 600.0


class Worker:
    def __init__(self, core: Core, executor: Executor) -> None:
        self.id = new_id()
        self.executor = executor
        executor.models.loans = core.loans
        self.draining = False
        self._core = core
        self._room = asyncio.Semaphore(core.settings.max_runs)
        self._cold_starts = ColdStarts(core, executor.pool)
        self._tasks: dict[asyncio.Task[None], RunId] = {}
        self._held: dict[RunId, Interrupt] = {}

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        core, webhooks = self._core, WebhookSender(self._core)
        beat_s = core.settings.lease_s / leases.BEATS_A_LEASE
        self._taking = asyncio.create_task(self._take_runs())
        async with doing(
            self._hear_cancels(),
            every(beat_s, self._beat),
            every(beat_s, self._offer_waiting),
            every(_WEBHOOKS_EVERY_S, webhooks.send_due),
            every(_PAUSES_EVERY_S, core.pauses.time_out),
            every(_EXPIRE_EVERY_S, partial(retention.expire_all, core.db)),
            every(_EXPIRE_EVERY_S, core.files.sweep),
            every(_EXPIRE_EVERY_S, core.environments.sweep),
            every(_EXPIRE_EVERY_S, partial(editions.sweep, core.db)),
            Ingestion(core, self.executor, self.id).keep_going(),
        ):
            try:
                yield
            finally:
                await self.drain()
        await webhooks.close()
        with suppress(Unavailable):
            await core.watch.bury(self.id)

    async def drain(self) -> None:
        """Take no more runs, and give those under way time to end. The queued ones stay stored."""
        if not self.draining:
            self.draining = True
            self._taking.cancel()
            self._cold_starts.stop()
            await self._wait_for_runs(self._core.settings.drain_s)
            for interrupt in self._held.values():
                interrupt(WORKER_LOST)
            await self._wait_for_runs(_LAST_COMMITS_S)

    async def _wait_for_runs(self, timeout_s: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=timeout_s)

    async def _hear_cancels(self) -> None:
        while True:
            if interrupt := self._held.get(await self._core.queue.cancelled()):
                interrupt(CANCELLED)

    async def _beat(self) -> None:
        """Also catches a cancel that was not heard, and runs that others have given up for lost."""
        held = dict(self._held)
        own = await leases.beat(self._core.db, self.id, self._report())
        for run_id, interrupt in held.items():
            if own.get(run_id, True):
                interrupt(CANCELLED if run_id in own else WORKER_LOST)
        for run_id in own.keys() - held.keys() - set(self._tasks.values()):
            await self._core.watch.give_up(run_id)  # Not even its failure could be stored.

    def _report(self) -> Report:
        settings, pool, lfx_pool = self._core.settings, self.executor.pool, self.executor.lfx_pool
        return Report(
            host=socket.gethostname(),
            reported_at=now(),
            draining=self.draining,
            max_runs=settings.max_runs,
            max_sandboxes=settings.max_sandboxes,
            cold_starts=pool.starts + lfx_pool.starts,
            sandboxes=[*pool.described(lfx=False), *lfx_pool.described(lfx=True)],
        )

    async def _offer_waiting(self) -> None:
        await self._core.catalog.ready.wait()
        if not self.draining:
            await self._core.claims.offer_waiting()

    async def _take_runs(self) -> None:
        while True:
            await self._room.acquire()
            run_id = await self._core.queue.take()
            task = asyncio.create_task(self._see_to(run_id))
            self._tasks[task] = run_id
            task.add_done_callback(self._make_room)

    def _make_room(self, task: asyncio.Task[None]) -> None:
        del self._tasks[task]
        self._room.release()

    async def _see_to(self, run_id: RunId) -> None:
        logs.subject.set({"run_id": run_id})
        try:
            found = await self._claim(run_id, self._cold_starts.is_warm)
            if isinstance(found, Claim):
                await self._hold(found, Interrupt())
            elif found:
                await self._start_cold(run_id, found)
        except Exception:
            logger.exception("Run %s could not be stored", run_id)

    async def _start_cold(self, run_id: RunId, place: Place) -> None:
        async with self._cold_starts.sandbox_for(run_id, place) as got:
            if got is None:
                return
            # If its limits have changed meanwhile, it needs another sandbox and is offered again.
            if isinstance(claim := await self._claim(run_id, place.__eq__), Claim):
                interrupt = Interrupt()
                if isinstance(got, Problem):
                    interrupt(got)
                await self._hold(claim, interrupt, got if isinstance(got, Sandbox) else None)

    async def _claim(self, run_id: RunId, is_warm: Callable[[Place], bool]) -> Claim | Place | None:
        return await patiently(partial(self._core.claims.claim, run_id, self.id, new_id(), is_warm))

    async def _hold(
        self, claim: Claim, interrupt: Interrupt, sandbox: Sandbox | None = None
    ) -> None:
        logs.subject.set({"run_id": claim.run_id, "tenant_id": claim.tenant_id})
        self._held[claim.run_id] = interrupt
        try:
            ending = await carry_out(self._core, self.executor, claim, interrupt, sandbox)
            await self._finish(claim, *ending)
        finally:
            del self._held[claim.run_id]

    async def _finish(self, claim: Claim, result: Result, left: Leavings) -> None:
        finish = partial(self._core.claims.finish, claim)
        try:
            await patiently(partial(finish, result, left))
        except Exception:
            # The run must end even if there is something in its result that cannot be stored.
            logger.exception("The result of run %s could not be stored", claim.run_id)
            await patiently(partial(finish, Result(error=INTERNAL_ERROR), Leavings()))
