"""HTTP for built-in tools and providers. The broker makes each request, and adds the credential."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

import httpx2
import msgspec

from flowpen.host import Host
from flowpen.tools.grants import Fetch, Head

TIMEOUT_S = 60.0


def client(host: Host, grant: str = "", **options: Any) -> httpx2.AsyncClient:
    """A failure of the network, or a refusal, is a `RunError`. Each redirect is checked anew."""
    defaults = {
        "follow_redirects": True,
        "timeout": TIMEOUT_S,
        "headers": {"User-Agent": "flowpen"},
    }
    return httpx2.AsyncClient(
        transport=_Transport(host, grant), trust_env=False, **{**defaults, **options}
    )


class _Transport(httpx2.AsyncBaseTransport):
    def __init__(self, host: Host, grant: str) -> None:
        self._host = host
        self._grant = grant

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        fetch = Fetch(
            request.method,
            str(request.url),
            [
                (name.decode("latin-1"), value.decode("latin-1"))
                for name, value in request.headers.raw
            ],
            await request.aread(),
            min(request.extensions.get("timeout", {}).get("read") or 3600, 3600),
            self._grant,
        )
        body = _Body(self._host, fetch)
        try:
            head = msgspec.convert(await body.next_part(), Head)
        except BaseException:
            await body.aclose()
            raise
        headers = [
            (name.encode("latin-1"), value.encode("latin-1")) for name, value in head.headers
        ]
        return httpx2.Response(head.status, headers=headers, stream=body)


class _Body(httpx2.AsyncByteStream):
    def __init__(self, host: Host, fetch: Fetch) -> None:
        self._parts: asyncio.Queue[Any] = asyncio.Queue()
        self._call = asyncio.create_task(host.call(fetch, self._parts.put_nowait))
        self._call.add_done_callback(lambda _: self._parts.put_nowait(None))

    async def next_part(self) -> Any:
        if (part := await self._parts.get()) is None:
            self._call.result()
        return part

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while (part := await self.next_part()) is not None:
            yield msgspec.convert(part, bytes)

    async def aclose(self) -> None:
        if not self._call.cancel() and not self._call.cancelled():
            self._call.exception()  # Nobody is left to hear of it.
