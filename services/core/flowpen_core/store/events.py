"""Each run's events in the database. `run.finished` is not among them: it is made from the run."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, delete, func, insert, select

from flowpen_core.bus import Entry, Feed, entries_of
from flowpen_core.db.database import Database
from flowpen_core.db.tables import run_events, runs
from flowpen_core.ids import Leg, RunId
from flowpen_core.store.run_rows import lock_running

# A reader of a live run gets each event at once. This is how much a crash can lose.
_SAVE_EVERY_S = 1.0
_EVENTS_A_ROW = 1_000

_INSERT = insert(run_events)


@dataclass(frozen=True)
class Unsaved:
    """The events that follow `after`, ready to be written."""

    run_id: RunId
    after: int
    last_id: int
    batches: dict[int, bytes]
    """By the id of the last event in each."""

    @property
    def size(self) -> int:
        return sum(map(len, self.batches.values()))

    def write(self, connection: Connection, *, again: bool) -> None:
        """`again` says that an earlier write may have been committed after all."""
        if again:
            later = (run_events.c.run_id == self.run_id) & (run_events.c.last_id > self.after)
            connection.execute(delete(run_events).where(later))
        if rows := [
            {"run_id": self.run_id, "last_id": last_id, "batch": batch}
            for last_id, batch in self.batches.items()
        ]:
            connection.execute(_INSERT, rows)


class Recorder:
    """Numbers one run's events, passes each to the feed, and saves them as the run goes on."""

    def __init__(self, db: Database, feed: Feed, run_id: RunId, leg: Leg, after: int) -> None:
        self.leg = leg
        self.saved_bytes = 0
        self.in_doubt = False
        """Whether a write has failed, or is still under way."""
        self._db = db
        self._feed = feed
        self._run_id = run_id
        self._events: list[Struct] = []
        self._saved = after
        self._timer: asyncio.TimerHandle | None = None
        self._saving: asyncio.Task[None] | None = None

    def append(self, event: Struct) -> None:
        self._events.append(event)
        self._feed.publish(self.leg, self._saved + len(self._events), event)
        self._save_later()

    async def stop(self, *last: Struct) -> Unsaved:
        """Gives the rest, which is stored with the run's result. `last` is not heard before."""
        if self._saving:
            await self._saving
        if self._timer:
            self._timer.cancel()
        return self._unsaved(self._events + list(last))

    def _save_later(self) -> None:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_SAVE_EVERY_S, self._start_saving)

    def _start_saving(self) -> None:
        self._saving = asyncio.create_task(self._save())

    async def _save(self) -> None:
        unsaved, again, self.in_doubt = self._unsaved(self._events), self.in_doubt, True

        def write(connection: Connection) -> None:
            # Others may have given the run up, and its history must then stay as they left it.
            if lock_running(connection, self._run_id):
                unsaved.write(connection, again=again)

        with suppress(Exception):  # They are kept for the next try, and the last one reports.
            await self._db.write(write)
            del self._events[: unsaved.last_id - self._saved]
            self._saved, self.in_doubt = unsaved.last_id, False
            self.saved_bytes += unsaved.size
            self._feed.stored(self.leg, self._saved)
        self._timer = None
        if self._events:
            self._save_later()

    def _unsaved(self, events: list[Struct]) -> Unsaved:
        batches = {}
        for start in range(0, len(events), _EVENTS_A_ROW):
            batch = events[start : start + _EVENTS_A_ROW]
            batches[self._saved + start + len(batch)] = msgspec.json.encode(batch)
        return Unsaved(self._run_id, self._saved, self._saved + len(events), batches)


def streamed_text(connection: Connection, run_id: RunId) -> str:
    pieces, after = [], 0
    while entries := next_batch(connection, run_id, after):
        pieces += [entry.data["text"] for entry in entries if entry.name == "token"]
        after = entries[-1].id
    return "".join(pieces)


def uncounted_bytes(connection: Connection, run_id: RunId) -> int:
    """Of the events since the run last came to rest, which is when they are counted."""
    rested = select(func.coalesce(runs.c.last_event_id, 0)).filter_by(id=run_id).scalar_subquery()
    query = select(func.sum(func.length(run_events.c.batch))).filter_by(run_id=run_id)
    return connection.scalar(query.where(run_events.c.last_id > rested)) or 0


def next_batch(connection: Connection, run_id: RunId, after: int) -> list[Entry]:
    query = (
        select(run_events.c.last_id, run_events.c.batch)
        .where(run_events.c.run_id == run_id, run_events.c.last_id > after)
        .order_by(run_events.c.last_id)
        .limit(1)
    )
    row = connection.execute(query).first()
    return entries_of(msgspec.json.decode(row.batch), row.last_id, after) if row else []
