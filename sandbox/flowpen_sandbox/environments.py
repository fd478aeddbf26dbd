"""The worker's account of which package environments one sandbox holds.

Each is sent when a run first needs it, so that other runs pay nothing for it.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

from flowpen.errors import RunError
from flowpen_sandbox.limits import MB, Limits
from flowpen_sandbox.messages import Load, Unload
from flowpen_sandbox.mux import Mux

LOAD_TIMEOUT_S = 300.0


@dataclass(frozen=True)
class Archive:
    digest: str
    unpacked_bytes: int
    read: Callable[[], AsyncGenerator[bytes]]


@dataclass
class _Held:
    size: int
    loading: asyncio.Task[None]
    users: int = 0

    @property
    def failed(self) -> bool:
        return self.loading.done() and bool(self.loading.cancelled() or self.loading.exception())


class Environments:
    def __init__(self, mux: Mux, channel_ids: Iterator[int], limits: Limits) -> None:
        self._mux = mux
        self._channel_ids = channel_ids
        self._room_mb = limits.packages_mb
        self._held: dict[str, _Held] = {}
        """The longest unused come first."""

    @asynccontextmanager
    async def loaded(self, archives: Sequence[Archive]) -> AsyncIterator[None]:
        """They stay in the sandbox meanwhile. Raises `RunError` if one cannot be put there."""
        taken: list[_Held] = []
        try:
            # Those that are there already come first, so that they do not make room for the rest.
            for archive in sorted(archives, key=lambda each: each.digest not in self._held):
                taken.append(self._take(archive))
            for held in taken:
                await asyncio.shield(held.loading)  # It goes on for others if this run ends.
            yield
        finally:
            for held in taken:
                held.users -= 1

    async def close(self) -> None:
        for held in self._held.values():
            held.loading.cancel()
        await asyncio.gather(
            *(each.loading for each in self._held.values()), return_exceptions=True
        )

    def _take(self, archive: Archive) -> _Held:
        held = self._held.pop(archive.digest, None)
        if held is None or held.failed:
            self._make_room(archive.unpacked_bytes)
            held = _Held(archive.unpacked_bytes, asyncio.create_task(self._load(archive)))
        self._held[archive.digest] = held
        held.users += 1
        return held

    def _make_room(self, size: int) -> None:
        free = self._room_mb * MB - sum(held.size for held in self._held.values())
        for digest, held in list(self._held.items()):
            if held.failed or (free < size and not held.users and held.loading.done()):
                free += self._held.pop(digest).size
                self._mux.send(Unload(digest))
        if free < size:
            raise RunError(
                f"the packages and plugins that the tenant's runs use at once take more than "
                f"{self._room_mb:,} MB, which is packages_mb; the operator can raise it",
                code="disk_limit",
            )

    async def _load(self, archive: Archive) -> None:
        channel = self._mux.open(next(self._channel_ids))
        self._mux.send(Load(channel.id, archive.digest))
        try:
            async with asyncio.timeout(LOAD_TIMEOUT_S), aclosing(archive.read()) as parts:
                async for part in parts:
                    if channel.ended.done():
                        break
                    channel.write(part)
                    await channel.drain()
                channel.write_eof()
                problem = await asyncio.shield(channel.ended)
        except TimeoutError:
            message = f"the packages did not reach the sandbox within {LOAD_TIMEOUT_S:g} s"
            raise RunError(message, code="timeout") from None
        finally:
            channel.close()
        if problem:
            raise RunError(problem.message, code=problem.code)
