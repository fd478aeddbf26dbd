"""Takes runs from the queue, and sees each one to its end."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import lru_cache, partial
from typing import TypeVar

from msgspec import Struct

from flowpen.errors import FlowpenError, Problem, Unavailable
from flowpen.host import ChatMessage, HistoryRequest
from flowpen_core.addresses import parse_allowed
from flowpen_core.core import Core
from flowpen_core.errand import Errand
from flowpen_core.ids import RunId
from flowpen_core.prepared import PreparedFlow
from flowpen_core.queue import Ticket
from flowpen_core.run import CANCELLED, WORKER_LOST, Result, RunStarted
from flowpen_core.store import retention
from flowpen_core.store.messages import newest_messages
from flowpen_core.store.runs import Claim
from flowpen_core.tenant import Tenant
from flowpen_worker.conversation import Conversation
from flowpen_worker.egress import Guard
from flowpen_worker.executor import Assignment, Executor, Interrupt

T = TypeVar("T")

logger = logging.getLogger("flowpen.worker")

_INTERNAL_ERROR = Problem("internal_error", "the server failed during the run; its log says why")
_RETRY_STORE_S = 1.0
_LAST_COMMITS_S = 5.0
_EXPIRE_EVERY_S = 600.0


class Worker:
    def __init__(self, core: Core, executor: Executor) -> None:
        self._core = core
        self._executor = executor
        self._room = asyncio.Semaphore(core.settings.max_runs)
        self._held: dict[RunId, tuple[asyncio.Task[None], Interrupt]] = {}
        core.queue.on_cancel(self._cancel)

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        self._taking = asyncio.create_task(self._take_runs())
        expiring = asyncio.create_task(self._expire_runs())
        try:
            yield
        finally:
            expiring.cancel()
            await self.drain()

    async def drain(self) -> None:
        """Take no more runs, and give those under way time to end. The queued ones stay stored."""
        self._taking.cancel()
        await self._wait_for_runs(self._core.settings.drain_s)
        for _, interrupt in self._held.values():
            interrupt(WORKER_LOST)
        await self._wait_for_runs(_LAST_COMMITS_S)

    async def _wait_for_runs(self, timeout_s: float) -> None:
        if self._held:
            await asyncio.wait([task for task, _ in self._held.values()], timeout=timeout_s)

    def _cancel(self, run_id: RunId) -> None:
        if held := self._held.get(run_id):
            held[1](CANCELLED)

    async def _expire_runs(self) -> None:
        while True:
            await _until_stored(partial(retention.expire_all, self._core.db))
            await asyncio.sleep(_EXPIRE_EVERY_S)

    async def _take_runs(self) -> None:
        while True:
            await self._room.acquire()
            ticket = await self._core.queue.take()
            interrupt = Interrupt()
            self._held[ticket.run_id] = (
                asyncio.create_task(self._see_to(ticket, interrupt)),
                interrupt,
            )

    async def _see_to(self, ticket: Ticket, interrupt: Interrupt) -> None:
        runs = self._core.runs
        try:
            if claim := await _until_stored(partial(runs.claim, ticket)):
                new_session = claim.session_id if claim.request.new_session else None
                conversation = Conversation(partial(self._history, claim), new_session)
                result = await self._result_of(claim, conversation, interrupt)
                said = conversation.said
                if errand := claim.request.errand:
                    result, said = _answer_to(errand, result), []
                await _until_stored(partial(runs.finish, claim, result, said))
        finally:
            del self._held[ticket.run_id]
            self._room.release()
            await self._core.queue.done(ticket)

    async def _result_of(
        self, claim: Claim, conversation: Conversation, interrupt: Interrupt
    ) -> Result:
        core = self._core
        emit = _unheard if claim.request.errand else partial(core.events.append, claim.run_id)
        emit(RunStarted(claim.run_id, claim.flow_id, claim.session_id))
        try:
            tenant = await core.tenants.at(claim.tenant_id, claim.tenant_revision)
            prepared = await self._admitted(claim, tenant)
            guard = _guard_for(core.settings.allowed_hosts + tenant.quotas.egress_allow)
            assignment = Assignment(
                tenant=tenant,
                prepared=prepared,
                run_id=claim.run_id,
                flow_id=claim.flow_id,
                session_id=claim.session_id,
                inputs=claim.request.inputs,
                conversation=conversation,
                emit=emit,
                code_guard=guard,
                model_guard=guard,
                interrupt=interrupt,
            )
            return await self._executor.execute(assignment)
        except FlowpenError as error:
            return Result(error=error.problem)
        except Exception:
            logger.exception("Run %s failed inside the worker", claim.run_id)
            return Result(error=_INTERNAL_ERROR)

    async def _admitted(self, claim: Claim, tenant: Tenant) -> PreparedFlow:
        """Policy, the catalog, providers and variables may have changed while the run waited."""
        if errand := claim.request.errand:
            return errand.admit(tenant)
        prepared = await self._core.flows.files.prepared(
            claim.flow_id, claim.flow_version, tenant.library, claim.tweaks
        )
        prepared.admit(tenant)
        return prepared

    async def _history(self, claim: Claim, request: HistoryRequest) -> list[ChatMessage]:
        return await self._core.db.read(
            lambda connection: newest_messages(connection, claim.flow_id, claim.owner, request)
        )


def _unheard(event: Struct) -> None:
    """An errand leaves nothing but its answer."""


def _answer_to(errand: Errand, result: Result) -> Result:
    error = result.error or errand.oversize(result.outputs)
    return Result(error=error) if error else Result(outputs=result.outputs)


async def _until_stored(store: Callable[[], Awaitable[T]]) -> T:
    """An acknowledged run must end, so wait out a full disk or a database that is away."""
    while True:
        try:
            return await store()
        except Unavailable as error:
            logger.error("Cannot write to the database, and will try again: %s", error)
            await asyncio.sleep(_RETRY_STORE_S)


@lru_cache(maxsize=1024)
def _guard_for(allowed: tuple[str, ...]) -> Guard:
    remedy = "the operator can allow it with FLOWPEN_EGRESS_ALLOW, or the tenant's egress_allow"
    return Guard(parse_allowed(allowed), remedy=remedy)
