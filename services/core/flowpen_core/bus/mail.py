"""Messages between requests that may be served by different APIs. Nothing is kept or sent twice."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

Inbox = asyncio.Queue[bytes]


class Mail:
    """Within one process."""

    def __init__(self) -> None:
        self._inboxes: dict[str, set[Inbox]] = {}

    @asynccontextmanager
    async def inbox(self, address: str) -> AsyncIterator[Inbox]:
        """Gets all that is sent to the address from now on."""
        inbox: Inbox = asyncio.Queue()
        self._inboxes.setdefault(address, set()).add(inbox)
        try:
            await self._opened(address)
            yield inbox
        finally:
            self._inboxes[address].remove(inbox)
            if not self._inboxes[address]:
                del self._inboxes[address]
                self._closed(address)

    async def send(self, address: str, message: bytes) -> bool:
        """Says whether anybody has an inbox there."""
        return self._deliver(address, message)

    def _deliver(self, address: str, message: bytes) -> bool:
        for inbox in self._inboxes.get(address, ()):
            inbox.put_nowait(message)
        return address in self._inboxes

    async def _opened(self, address: str) -> None:
        pass

    def _closed(self, address: str) -> None:
        pass
