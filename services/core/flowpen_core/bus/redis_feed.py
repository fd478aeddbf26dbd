"""Live events on Redis Streams.

A run's stream has an entry for each batch, under the id of the batch's last event. Nobody blocks on
a stream, which would take a connection for each reader: `Notices` says when there is more.
"""

import asyncio
from collections import defaultdict
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct
from redis import RedisError
from redis.asyncio import Redis

from flowpen_core.bus import Entry, entries_of
from flowpen_core.bus.redis_notices import ENDED, Notices
from flowpen_core.bus.redis_queue import RETRY_S
from flowpen_core.ids import RunId
from flowpen_core.run import Run

# Less than a screen's frame. Events gather this long, so a short run sends only its end.
_GATHER_S = 0.01

# The database has all that is more than a second old, and readers get the rest there too.
_KEPT_BATCHES = 200
_KEPT_S = 60
_LARGEST_BATCH = 32 * 1024


class RedisFeed:
    def __init__(self, client: Redis) -> None:
        self._client = client
        self._notices = Notices(client)
        self._events: defaultdict[RunId, list[Struct]] = defaultdict(list)
        self._last_ids: dict[RunId, int] = {}
        self._ended: dict[RunId, Run | None] = {}
        self._due: asyncio.TimerHandle | None = None
        self._sending: asyncio.Task[None] | None = None

    async def close(self) -> None:
        if self._sending:
            await self._sending
        await self._notices.close()

    def publish(self, run_id: RunId, event_id: int, event: Struct) -> None:
        self._events[run_id].append(event)
        self._last_ids[run_id] = event_id
        if not self._due:
            self._due = asyncio.get_running_loop().call_later(_GATHER_S, self._send_soon)

    def stored(self, run_id: RunId, last_id: int) -> None:
        pass

    def end(self, run_id: RunId, run: Run | None = None) -> None:
        # The database has all its events now.
        self._events.pop(run_id, None)
        self._last_ids.pop(run_id, None)
        self._ended[run_id] = run
        self._send_soon()

    async def read(self, run_id: RunId, after: int) -> list[Entry]:
        if not self._notices.head(run_id) and (entries := await self._fetch(run_id, after)):
            return entries
        await self._notices.until(run_id, after + 1)
        if (head := self._notices.head(run_id)) == ENDED:
            return []
        if not (entries := await self._fetch(run_id, after)) and head > after:
            # They are not here, and are on their way to the database.
            await self._notices.until(run_id, ENDED, RETRY_S)
        return entries

    async def wait(self, run_id: RunId) -> Run | None:
        return await self._notices.until(run_id, ENDED)

    async def _fetch(self, run_id: RunId, after: int) -> list[Entry]:
        entries: list[Entry] = []
        with suppress(RedisError):
            # Unshielded, redis-py can swallow the cancellation of a reader that has gone.
            found: Any = await asyncio.shield(self._client.xrange(_stream(run_id), f"{after + 1}"))
            for entry_id, fields in found:
                last_id = int(entry_id.partition(b"-")[0])
                batch = entries_of(msgspec.json.decode(fields[b"events"]), last_id, after)
                if batch[0].id != after + len(entries) + 1:
                    break
                entries += batch
        return entries

    def _send_soon(self) -> None:
        if self._due:
            self._due.cancel()
            self._due = None
        if not self._sending or self._sending.done():
            self._sending = asyncio.create_task(self._send())

    async def _send(self) -> None:
        """All runs' events go in one round trip. What arrives meanwhile goes in the next."""
        while self._events or self._ended:
            pipeline = self._client.pipeline(transaction=False)
            for run_id, events in self._events.items():
                if len(batch := msgspec.json.encode(events)) <= _LARGEST_BATCH:
                    key, entry_id = _stream(run_id), f"{self._last_ids[run_id]}-0"
                    pipeline.xadd(key, {"events": batch}, entry_id, maxlen=_KEPT_BATCHES)
                    pipeline.expire(key, _KEPT_S)
            self._notices.announce(pipeline, self._last_ids, self._ended)
            if self._ended:
                pipeline.unlink(*map(_stream, self._ended))
            for sent in self._events, self._last_ids, self._ended:
                sent.clear()
            with suppress(RedisError):
                await pipeline.execute(raise_on_error=False)


def _stream(run_id: RunId) -> str:
    return f"flowpen:events:{run_id}"
