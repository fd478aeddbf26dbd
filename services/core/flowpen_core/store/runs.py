"""The life of a run in the database: queued, claimed by a worker, and ended exactly once."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Row, bindparam, func, insert, select, update
from sqlalchemy.exc import IntegrityError

from flowpen.errors import NotFound, Overloaded, Refusal
from flowpen.formats import Tweaks
from flowpen.host import ChatMessage
from flowpen_core.db.database import Database
from flowpen_core.db.tables import runs, tenants
from flowpen_core.ids import FlowId, RunId, TenantId, new_id, now
from flowpen_core.queue import RunQueue, Ticket
from flowpen_core.quotas import Quotas
from flowpen_core.run import CANCELLED, FINAL, WORKER_LOST, Result, Run, RunRequest, Status
from flowpen_core.store import space
from flowpen_core.store.events import Entry, EventLog
from flowpen_core.store.flows import FlowRecord
from flowpen_core.store.messages import add_messages
from flowpen_core.tenant import Caller, Tenant

# Above any id that a reader can have seen, when the newest events were lost with their process.
_AFTER_LOST_EVENTS = 2**30

OF_A_FLOW = runs.c.flow_id.is_not(None)
"""Callers see only these runs, and no errands."""

_SHOWN = [column for column in runs.c if column.name not in ("request", "tweaks")]
_THIS_RUN = runs.c.id == bindparam("run_id")
_INSERT = insert(runs)
_GET = select(*_SHOWN).where(_THIS_RUN, OF_A_FLOW)
_QUEUED = select(func.count()).where(
    runs.c.status == "queued", runs.c.tenant_id == bindparam("tenant_id")
)
_CLAIM = (
    update(runs)
    .where(_THIS_RUN, runs.c.status == "queued")
    .returning(*runs.c["flow_id", "flow_version", "owner", "session_id", "request", "tweaks"])
)
_REVISION_OF = select(tenants.c.revision).where(tenants.c.id == bindparam("tenant_id"))
_END = (
    update(runs)
    .where(_THIS_RUN, runs.c.status == bindparam("was"))
    .values(tweaks=None, size=runs.c.size + bindparam("added"))
    .returning(*(column for column in _SHOWN if column.name != "result"))
)


@dataclass(frozen=True)
class Claim:
    """A run that one worker now holds."""

    run_id: RunId
    tenant_id: TenantId
    tenant_revision: int
    flow_id: FlowId
    flow_version: int
    owner: str
    session_id: str
    request: RunRequest
    tweaks: dict[str, Any]


class Runs:
    def __init__(self, db: Database, queue: RunQueue, events: EventLog) -> None:
        self._db = db
        self._queue = queue
        self._events = events

    async def submit(
        self,
        tenant: Tenant,
        owner: str,
        flow: FlowRecord | None,
        session_id: str,
        request: RunRequest,
        tweaks: Tweaks,
    ) -> Run:
        """Commit the run, then queue it. Only an errand has no flow."""
        # Once committed, a run must reach the queue even if its caller has gone.
        return await asyncio.shield(self._submit(tenant, owner, flow, session_id, request, tweaks))

    async def _submit(
        self,
        tenant: Tenant,
        owner: str,
        flow: FlowRecord | None,
        session_id: str,
        request: RunRequest,
        tweaks: Tweaks,
    ) -> Run:
        quotas = tenant.quotas
        shown: dict[str, Any] = {
            "id": new_id(),
            "flow_id": flow.id if flow else None,
            "flow_version": flow.version if flow else 0,
            "session_id": session_id,
            "status": "queued",
            "created_at": now(),
        }
        row = {**shown, "tenant_id": tenant.id, "owner": owner}
        row |= {"request": msgspec.json.encode(request), "tweaks": msgspec.json.encode(tweaks)}
        row["size"] = space.size_of(row["request"], row["tweaks"])

        def write(connection: Connection) -> Refusal | None:
            # Raising would undo the other runs that share this commit, and make them try again.
            queued = connection.execute(_QUEUED, {"tenant_id": tenant.id}).scalar_one()
            if queued >= quotas.max_queued_runs:
                return Overloaded(f"{queued:,} runs are waiting, which is max_queued_runs")
            if not space.reserve(connection, tenant, row["size"]):
                return space.exhausted(tenant)
            connection.execute(_INSERT, row)
            return None

        run = Run(**shown)
        self._events.open(run.id)
        writing = self._db.write(write)

        async def store() -> None:
            try:
                if refusal := await writing:
                    raise refusal
            except Exception as error:
                self._events.close(run.id)
                if isinstance(error, IntegrityError):
                    raise NotFound("the flow has been deleted") from None
                raise

        storing = asyncio.create_task(store())
        await self._queue.push(Ticket(run.id, tenant.id, quotas.max_concurrent_runs), storing)
        await storing
        return run

    async def claim(self, ticket: Ticket) -> Claim | None:
        """None if the run was cancelled or deleted while it waited."""

        def write(connection: Connection) -> Claim | None:
            started = {"run_id": ticket.run_id, "status": "running", "started_at": now()}
            if not (row := connection.execute(_CLAIM, started).first()):
                return None
            revision = connection.execute(
                _REVISION_OF, {"tenant_id": ticket.tenant_id}
            ).scalar_one()
            return Claim(
                run_id=ticket.run_id,
                tenant_id=ticket.tenant_id,
                tenant_revision=revision,
                flow_id=row.flow_id or FlowId(""),
                flow_version=row.flow_version,
                owner=row.owner,
                session_id=row.session_id,
                request=msgspec.json.decode(row.request, type=RunRequest),
                tweaks=msgspec.json.decode(row.tweaks),
            )

        claim = await self._db.write(write)
        if claim is None:
            self._events.close(ticket.run_id)
        return claim

    async def finish(self, claim: Claim, result: Result, said: Sequence[ChatMessage]) -> None:
        """Store the result with the run's chat messages, and wake those who wait for it."""
        saving = self._events.save(claim.run_id)
        ending = _ending(claim.run_id, "running", result, saving.last_id + 1)
        ending["added"] = len(ending["result"]) + saving.size

        def write(connection: Connection) -> Row[Any] | None:
            if row := connection.execute(_END, ending).first():
                size = add_messages(connection, claim.flow_id, claim.owner, said)
                space.count(connection, claim.tenant_id, size + ending["added"])
            return row

        row = await self._db.write(write)
        with suppress(Exception):  # The run has ended even if its events could not be stored.
            await saving.done
        self._events.close(claim.run_id, run_of(row, result) if row else None)

    async def cancel(self, run_id: RunId) -> None:
        """Returns when the run has ended, one way or another."""
        ending = _ending(run_id, "queued", Result(error=CANCELLED), 1)
        if await self._db.write(lambda connection: connection.execute(_END, ending).first()):
            self._events.close(run_id)
        else:
            await self._queue.cancel(run_id)
            await self._events.wait(run_id)

    async def cancel_all(self, owner: ColumnElement[bool]) -> None:
        query = select(runs.c.id).where(owner, runs.c.status.in_(["queued", "running"]))
        ids = await self._db.read(lambda connection: connection.scalars(query).all())
        await asyncio.gather(*map(self.cancel, ids))

    async def recover(self) -> list[Ticket]:
        """After a restart, what had started has failed. Gives what had not, to be queued again."""
        waiting = (
            select(runs.c.id, runs.c.tenant_id, tenants.c.quotas)
            .join(tenants)
            .where(runs.c.status == "queued")
            .order_by(runs.c.created_at)
        )

        def write(connection: Connection) -> Sequence[Any]:
            # Nobody is left to hear an errand's answer.
            for tenant_id in set(connection.scalars(select(runs.c.tenant_id).where(~OF_A_FLOW))):
                space.delete_rows(connection, tenant_id, runs, of_tenant(tenant_id) & ~OF_A_FLOW)
            for run_id in connection.scalars(select(runs.c.id).filter_by(status="running")).all():
                lost = _ending(run_id, "running", Result(error=WORKER_LOST), _AFTER_LOST_EVENTS)
                connection.execute(_END, lost).close()
            return connection.execute(waiting).all()

        tickets = []
        for run_id, tenant_id, quotas in await self._db.write(write):
            self._events.open(run_id)
            limit = msgspec.convert(quotas, Quotas).max_concurrent_runs
            tickets.append(Ticket(run_id, tenant_id, limit))
        return tickets

    async def get(self, caller: Caller, run_id: str) -> Run:
        return run_of(await self._row(caller, run_id))

    async def wait(self, caller: Caller, run_id: RunId) -> Run:
        """For a run that the caller has just submitted."""
        return await self._events.wait(run_id) or await self.get(caller, run_id)

    async def follow(
        self, caller: Caller, run_id: RunId, after: int
    ) -> AsyncGenerator[list[Entry]]:
        """The events after this id, in batches. The last is `run.finished`."""
        async for entries in self._events.follow(run_id, after):
            yield entries
        row = await self._row(caller, run_id)
        if row.status in FINAL and after < row.last_event_id:
            yield [Entry(row.last_event_id, "run.finished", run_of(row))]

    async def newest(
        self, caller: Caller, filters: dict[str, str], before: str | None, limit: int
    ) -> list[Run]:
        mine = {"owner": caller.owner} if caller.owner else {}
        query = select(*_SHOWN).filter_by(tenant_id=caller.tenant.id, **filters, **mine)
        if before:
            query = query.where(runs.c.id < before)
        page = query.where(OF_A_FLOW).order_by(runs.c.id.desc()).limit(limit)
        return await self._db.read(lambda db: [run_of(row) for row in db.execute(page)])

    async def _row(self, caller: Caller, run_id: str) -> Row[Any]:
        row = await self._db.read(lambda db: db.execute(_GET, {"run_id": run_id}).first())
        if row is None or row.tenant_id != caller.tenant.id or caller.owner not in ("", row.owner):
            raise NotFound(f"there is no run '{run_id}'")
        return row


def of_flow(flow_id: FlowId) -> ColumnElement[bool]:
    return runs.c.flow_id == flow_id


def of_tenant(tenant_id: TenantId) -> ColumnElement[bool]:
    return runs.c.tenant_id == tenant_id


def _ending(run_id: RunId, was: Status, result: Result, last_event_id: int) -> dict[str, Any]:
    return {
        "run_id": run_id,
        "was": was,
        "added": 0,
        "status": result.final_status(),
        "result": msgspec.json.encode(result),
        "last_event_id": last_event_id,
        "finished_at": now(),
    }


def run_of(row: Row[Any], result: Result | None = None) -> Run:
    if result is None:
        result = msgspec.json.decode(row.result, type=Result) if row.result else Result()
    return Run(
        **msgspec.structs.asdict(result),
        id=row.id,
        flow_id=row.flow_id,
        flow_version=row.flow_version,
        session_id=row.session_id,
        status=row.status,
        created_at=row.created_at,
        started_at=row.started_at,
        finished_at=row.finished_at,
    )
