"""Paused runs. Each is a row that no worker holds, and its first answer queues it again."""

from datetime import timedelta
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, select, update

from flowpen.errors import Conflict
from flowpen.pauses import Reply
from flowpen_core.bus import RunQueue
from flowpen_core.db.database import Database
from flowpen_core.db.tables import runs
from flowpen_core.ids import RunId, now
from flowpen_core.run import Result, Run, RunRequest
from flowpen_core.store import space, webhooks
from flowpen_core.store.run_rows import SHOWN, run_of

_TIMED_OUT_AT_ONCE = 100


class Pauses:
    def __init__(self, db: Database, queue: RunQueue) -> None:
        self._db = db
        self._queue = queue

    async def answer(self, run: Run, reply: Reply, files: list[str]) -> Run:
        """`run` is as the caller saw it, so an answer never lands on a later pause."""
        await self._queue.check()
        if resumed := await self._resume(run.id, run.resumes, reply, files):
            return resumed
        raise Conflict("this pause has been answered already, or has timed out", code="not_paused")

    async def time_out(self) -> None:
        query = select(runs.c.id, runs.c.resumes).where(runs.c.due_at <= now())
        late = await self._db.read(lambda db: db.execute(query.limit(_TIMED_OUT_AT_ONCE)).all())
        for run_id, resumes in late:
            await self._resume(run_id, resumes, Reply(timed_out=True), [])

    async def _resume(
        self, run_id: RunId, resumes: int, reply: Reply, files: list[str]
    ) -> Run | None:
        row = await self._db.write(lambda db: _requeue(db, run_id, resumes, reply, files))
        if row is None:
            return None
        await self._queue.push(run_id)
        return run_of(row)


def put_away(
    connection: Connection, run_id: RunId, result: Result, sealed: bytes, last_id: int, size: int
) -> Row[Any] | None:
    """None if the run is no longer running, or someone has asked to cancel it."""
    assert result.pause
    values = {"status": "paused", "result": msgspec.json.encode(result), "sealed": sealed}
    due_at = now() + timedelta(seconds=result.pause.timeout_s)
    statement = (
        update(runs)
        .filter_by(id=run_id, status="running", cancel_requested=False)
        .values(**values, due_at=due_at, last_event_id=last_id, size=runs.c.size + size)
        .returning(*SHOWN)
    )
    return connection.execute(statement).first()


def _requeue(
    connection: Connection, run_id: RunId, resumes: int, reply: Reply, files: list[str]
) -> Row[Any] | None:
    is_late = runs.c.due_at <= now()
    this = (runs.c.id == run_id) & (runs.c.resumes == resumes)
    query = select(*runs.c["tenant_id", "request", "result"])
    query = query.where(this, runs.c.status == "paused", is_late if reply.timed_out else ~is_late)
    if not (row := connection.execute(query.with_for_update()).first()):
        return None
    request = msgspec.json.decode(row.request, type=RunRequest)
    request.reply, request.new_session = reply, False
    request.files = [*request.files, *files]
    result = msgspec.json.decode(row.result, type=Result)
    result.pause = None
    encoded = msgspec.json.encode(request)
    space.count(connection, row.tenant_id, grown := max(len(encoded) - len(row.request), 0))
    webhooks.owe_again(connection, run_id)
    values = {"status": "queued", "request": encoded, "result": msgspec.json.encode(result)}
    statement = update(runs).where(this).values(**values, resumes=resumes + 1, due_at=None)
    return connection.execute(statement.values(size=runs.c.size + grown).returning(*SHOWN)).one()
