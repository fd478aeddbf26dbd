"""Live events on Redis Streams.

A run's stream has an entry for each batch, under the id of the batch's last event. A second stream
gets one entry when the run ends, so that a caller who wants only the result is woken only once.
"""

import asyncio
from collections import defaultdict
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct
from redis import RedisError
from redis.asyncio import Redis

from flowpen_core.bus import SILENCE_S, Entry, entries_of
from flowpen_core.bus.redis_queue import RETRY_S
from flowpen_core.ids import RunId
from flowpen_core.run import Run

# The database has all that is more than a second old. These leave room for it to be away a while.
_KEPT_BATCHES = 1_000
_KEPT_S = 60
_KEPT_AFTER_END_S = 15
_BATCHES_A_READ = 100

# Less than a screen's frame. Events gather this long, so a short run sends only its end.
_GATHER_S = 0.01
# A larger one is left for its caller to read from the database.
_LARGEST_RUN = 64 * 1024
_RUN: msgspec.json.Decoder[Run | None] = msgspec.json.Decoder(Run | None)


class RedisFeed:
    def __init__(self, client: Redis) -> None:
        self._client = client
        self._events: defaultdict[RunId, list[Struct]] = defaultdict(list)
        self._last_ids: dict[RunId, int] = {}
        self._ended: dict[RunId, bytes] = {}
        self._due: asyncio.TimerHandle | None = None
        self._sending: asyncio.Task[None] | None = None

    async def close(self) -> None:
        if self._sending:
            await self._sending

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
        encoded = msgspec.json.encode(run)
        self._ended[run_id] = encoded if len(encoded) < _LARGEST_RUN else b"null"
        self._send_soon()

    async def read(self, run_id: RunId, after: int) -> list[Entry]:
        found = await self._await({_events(run_id): f"{after}-0", _end(run_id): "0-0"})
        entries: list[Entry] = []
        for entry_id, fields in found.get(_events(run_id).encode(), ()):
            last_id = int(entry_id.partition(b"-")[0])
            batch = entries_of(msgspec.json.decode(fields[b"events"]), last_id, after)
            if batch[0].id != after + len(entries) + 1:
                if not entries:  # Some were lost here, and are on their way to the database.
                    await asyncio.sleep(RETRY_S)
                break
            entries += batch
        return entries

    async def wait(self, run_id: RunId) -> Run | None:
        for entries in (await self._await({_end(run_id): "0-0"})).values():
            return _RUN.decode(entries[-1][1][b"run"])
        return None

    async def _await(self, streams: dict[Any, Any]) -> dict[bytes, Any]:
        try:
            found: Any = await self._client.xread(streams, _BATCHES_A_READ, int(SILENCE_S * 1000))
            return dict(found)
        except RedisError:
            await asyncio.sleep(RETRY_S)
            return {}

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
                key, entry_id = _events(run_id), f"{self._last_ids.pop(run_id)}-0"
                batch = msgspec.json.encode(events)
                pipeline.xadd(key, {"events": batch}, entry_id, maxlen=_KEPT_BATCHES)
                pipeline.expire(key, _KEPT_S)
            for run_id, run in self._ended.items():
                pipeline.xadd(_end(run_id), {"run": run})
                pipeline.expire(_end(run_id), _KEPT_AFTER_END_S)
            self._events.clear()
            self._ended.clear()
            with suppress(RedisError):
                await pipeline.execute(raise_on_error=False)


def _events(run_id: RunId) -> str:
    return f"flowpen:events:{run_id}"


def _end(run_id: RunId) -> str:
    return f"flowpen:end:{run_id}"
