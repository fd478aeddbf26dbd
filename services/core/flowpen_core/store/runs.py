"""Runs as callers meet them: read, followed, waited for and cancelled, from any process."""

import asyncio
from collections.abc import AsyncGenerator
from datetime import datetime
from functools import partial
from itertools import accumulate
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Row, Select, func, select, update

from flowpen.errors import NotFound, Unavailable
from flowpen_core.bus import Entry, Feed, RunQueue
from flowpen_core.db.database import Database
from flowpen_core.db.tables import runs
from flowpen_core.ids import RunId, leg_of
from flowpen_core.monitoring import endings
from flowpen_core.run import AT_REST, CANCELLED, FINAL, Result, Run, RunRequest, Status
from flowpen_core.store import webhooks
from flowpen_core.store.events import next_batch
from flowpen_core.store.run_rows import OF_A_FLOW, SHOWN, THIS_RUN, Ending, matching, run_of
from flowpen_core.tenant import Caller

_GET = select(*SHOWN).where(THIS_RUN)
_AWAY_S = 0.5
_CANCELS_AT_ONCE = 20
_PAGE_BYTES = 8 * 2**20


class Runs:
    def __init__(self, db: Database, queue: RunQueue, feed: Feed) -> None:
        self.stopping = False
        """Once set, those who wait for runs are let go within a few seconds."""
        self._db = db
        self._queue = queue
        self._feed = feed

    async def get(self, caller: Caller, run_id: str) -> Run:
        row = await self._db.read(partial(_row, run_id=run_id))
        is_theirs = row and row.tenant_id == caller.tenant.id and caller.owner in ("", row.owner)
        if not (row and is_theirs and row.flow_id):
            raise _no_such(run_id)
        return run_of(row)

    async def request_of(self, run: Run) -> tuple[RunRequest, datetime | None]:
        """What was asked of it, and when its pause times out."""
        query = select(runs.c.request, runs.c.due_at).filter_by(id=run.id)
        if not (row := await self._db.read(lambda connection: connection.execute(query).first())):
            raise _no_such(run.id)
        return msgspec.json.decode(row.request, type=RunRequest), row.due_at

    async def newest(
        self, caller: Caller, filters: dict[str, str], before: str | None, limit: int
    ) -> list[Run]:
        mine = {"owner": caller.owner} if caller.owner else {}
        query = select(*SHOWN).where(*matching(caller.tenant.id, filters | mine))
        if before:
            query = query.where(runs.c.id < before)
        page = query.where(OF_A_FLOW).order_by(runs.c.id.desc()).limit(limit)
        return await self._db.read_snapshot(lambda db: _within_budget(db, page))

    async def wait(self, run: Run) -> Run:
        """The run once it has ended or paused, or as it is when this process stops."""
        while run.status not in AT_REST and not self.stopping:
            if ended := await self._feed.wait(leg_of(run.id, run.resumes)):
                return ended
            try:
                row = await self._db.read(partial(_row, run_id=run.id))
            except Unavailable:
                await asyncio.sleep(_AWAY_S)
                continue
            if row is None:
                raise _no_such(run.id)
            run = run_of(row)
        return run

    async def follow(self, run_id: RunId, after: int) -> AsyncGenerator[list[Entry]]:
        """The events after this id, in batches. The last is `run.finished` or `run.paused`."""
        leg = leg_of(run_id, 0)
        while True:
            try:
                row, entries = await self._db.read(partial(_stored, run_id=run_id, after=after))
            except Unavailable:
                await asyncio.sleep(_AWAY_S)
            else:
                if entries:
                    after = entries[-1].id
                    yield entries
                    continue
                if row is None or row.status in AT_REST:
                    if row and row.status in FINAL and after < row.last_event_id:
                        yield [Entry(row.last_event_id, "run.finished", run_of(row))]
                    return
                leg = leg_of(run_id, row.resumes)
            if self.stopping:
                return
            while not self.stopping and (entries := await self._feed.read(leg, after)):
                after = entries[-1].id
                yield entries

    async def cancel(self, run_id: RunId, *, unless_paused: bool = False) -> Run:
        """Returns when the run has ended, one way or another."""

        ended, row = await self._db.write(
            partial(_cancel, run_id=run_id, spared=AT_REST if unless_paused else FINAL)
        )
        if row is None:
            raise _no_such(run_id)
        if ended:
            endings.note(row, Result(error=CANCELLED), timed=False)
            self._feed.end(leg_of(run_id, row.resumes))
        elif row.status == "running":
            await self._queue.cancel(run_id)
        return await self.wait(run_of(row))

    async def cancel_all(self, owner: ColumnElement[bool]) -> None:
        # The queued ones go first, or they would start as the running ones end.
        for status in "queued", "running", "paused":
            query = select(runs.c.id).where(owner, runs.c.status == status)
            ids = await self._db.read(partial(_ids, query=query))
            for start in range(0, len(ids), _CANCELS_AT_ONCE):
                cancels = map(self.cancel, ids[start : start + _CANCELS_AT_ONCE])
                await asyncio.gather(*cancels, return_exceptions=True)


def _cancel(
    connection: Connection, run_id: RunId, spared: frozenset[Status]
) -> tuple[bool, Row[Any] | None]:
    """Ends a run that no worker holds, or else asks its worker to. Says whether it ended it."""
    row = connection.execute(_GET.with_for_update(key_share=True), {"run_id": run_id}).first()
    if row is None or row.status in spared:
        return False, row
    if is_unheld := row.status != "running":
        result = Result(error=CANCELLED).after(run_of(row))
        Ending(run_id, row.status, result, (row.last_event_id or 0) + 1).write(connection)
        webhooks.owe_again(connection, run_id)
    else:
        connection.execute(update(runs).filter_by(id=run_id).values(cancel_requested=True))
    return is_unheld, _row(connection, run_id)


def _within_budget(connection: Connection, page: Select[Any]) -> list[Run]:
    """A page ends with the run that fills it."""
    sizes = connection.scalars(page.with_only_columns(func.length(runs.c.result))).all()
    room = sum(before < _PAGE_BYTES for before in accumulate((n or 0 for n in sizes), initial=0))
    return [run_of(row) for row in connection.execute(page.limit(min(room, len(sizes))))]


def _ids(connection: Connection, query: Any) -> list[RunId]:
    return list(connection.scalars(query))


def _row(connection: Connection, run_id: str) -> Row[Any] | None:
    return connection.execute(_GET, {"run_id": run_id}).first()


def _stored(connection: Connection, run_id: RunId, after: int) -> tuple[Any, list[Entry]]:
    """The run is read before its last events, so that none is missed if it ends in between."""
    if entries := next_batch(connection, run_id, after):
        return None, entries
    return _row(connection, run_id), next_batch(connection, run_id, after)


def _no_such(run_id: str) -> NotFound:
    return NotFound(f"there is no run '{run_id}'")
