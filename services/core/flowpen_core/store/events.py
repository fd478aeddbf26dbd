"""The event log: each run's events in order, readable from any position."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, insert, select

from flowpen_core.db.database import Database
from flowpen_core.db.tables import run_events
from flowpen_core.ids import RunId
from flowpen_core.run import Run

# A reader of a live run gets each event at once. This is how much a crash can lose.
_SAVE_AFTER_S = 1.0
_SAVE_AFTER_EVENTS = 1_000

_INSERT = insert(run_events)


class Entry(NamedTuple):
    id: int
    name: str
    data: Any


class Saving(NamedTuple):
    last_id: int
    size: int
    """Of all the run's events, in bytes."""
    done: Awaitable[None]


class EventLog(Protocol):
    """Holds all but `run.finished`, which is made from the stored run and so cannot be lost."""

    def open(self, run_id: RunId) -> None:
        """From now until `close`, readers of this run wait for more."""

    def append(self, run_id: RunId, event: Struct) -> None: ...

    def save(self, run_id: RunId) -> Saving:
        """Start to make the events so far durable."""

    def close(self, run_id: RunId, ended: Run | None = None) -> None: ...

    def close_all(self) -> None:
        """Let all readers go, because this process is stopping."""

    async def wait(self, run_id: RunId) -> Run | None:
        """Return once the run's log is closed: with the ended run, if that spares a read."""

    def follow(self, run_id: RunId, after: int) -> AsyncGenerator[list[Entry]]:
        """The events after this id, in batches, until the log is closed."""


@dataclass
class _Live:
    unsaved: list[Struct] = field(default_factory=list)
    """The newest events: all those that the database does not have yet."""
    ended: Run | None = None
    count: int = 0
    size: int = 0
    handed_over: int = 0
    """How many are in the database or on their way there."""
    timer: asyncio.TimerHandle | None = None
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    closed: asyncio.Event = field(default_factory=asyncio.Event)


class DatabaseEventLog:
    """For one process. A slow reader reads from the database, and holds nothing up."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._live: dict[RunId, _Live] = {}

    def open(self, run_id: RunId) -> None:
        self._live[run_id] = _Live()

    def append(self, run_id: RunId, event: Struct) -> None:
        live = self._live[run_id]
        live.unsaved.append(event)
        live.count += 1
        live.changed.set()
        if live.count - live.handed_over >= _SAVE_AFTER_EVENTS:
            self.save(run_id)
        elif live.timer is None:
            live.timer = asyncio.get_running_loop().call_later(_SAVE_AFTER_S, self.save, run_id)

    def save(self, run_id: RunId) -> Saving:
        live = self._live.get(run_id) or _Live()
        if live.timer:
            live.timer.cancel()
            live.timer = None
        last_id = live.count
        new = live.unsaved[len(live.unsaved) - (last_id - live.handed_over) :]
        batch = msgspec.json.encode(new)
        row = {"run_id": run_id, "last_id": last_id, "batch": batch}
        live.size += len(batch)
        live.handed_over = last_id

        def write(connection: Connection) -> None:
            if new:
                connection.execute(_INSERT, row)

        def forget(saved: asyncio.Future[None]) -> None:
            # Events that could not be stored are dropped too: ids show the gap, and memory holds.
            if not saved.cancelled():
                saved.exception()
            del live.unsaved[: len(new)]

        saving = asyncio.ensure_future(self._db.write(write))
        saving.add_done_callback(forget)
        return Saving(last_id, live.size, saving)

    def close(self, run_id: RunId, ended: Run | None = None) -> None:
        if live := self._live.pop(run_id, None):
            live.ended = ended
            if live.timer:
                live.timer.cancel()
            live.closed.set()
            live.changed.set()

    def close_all(self) -> None:
        for run_id in list(self._live):
            self.close(run_id)

    async def wait(self, run_id: RunId) -> Run | None:
        if live := self._live.get(run_id):
            await live.closed.wait()
        return live.ended if live else None

    async def follow(self, run_id: RunId, after: int) -> AsyncGenerator[list[Entry]]:
        while True:
            live = self._live.get(run_id)
            saved = live.count - len(live.unsaved) if live else 0
            if live is None or after < saved:
                entries = await self._stored(run_id, after)
                if live is None and not entries:
                    return
            elif after < live.count:
                entries = _entries(msgspec.to_builtins(live.unsaved[after - saved :]), live.count)
            else:
                live.changed.clear()
                await live.changed.wait()
                continue
            after = entries[-1].id if entries else saved
            yield entries

    async def _stored(self, run_id: RunId, after: int) -> list[Entry]:
        query = (
            select(run_events.c.last_id, run_events.c.batch)
            .where(run_events.c.run_id == run_id, run_events.c.last_id > after)
            .order_by(run_events.c.last_id)
            .limit(1)
        )
        row = await self._db.read(lambda connection: connection.execute(query).first())
        entries = _entries(msgspec.json.decode(row.batch), row.last_id) if row else []
        return [entry for entry in entries if entry.id > after]


def _entries(events: list[dict[str, Any]], last_id: int) -> list[Entry]:
    first_id = last_id - len(events) + 1
    return [Entry(id, event.pop("type"), event) for id, event in enumerate(events, first_id)]
