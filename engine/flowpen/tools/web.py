"""HTTP for built-in tools and providers. The broker makes each request, and adds the credential."""

import asyncio
from collections.abc import AsyncIterator
from email.message import Message
from typing import Any

import httpx2
import msgspec

from flowpen.errors import RunError
from flowpen.files import UNKNOWN_TYPE, File, media_type_of
from flowpen.given_files import name_in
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


async def download(host: Host, url: str, max_bytes: int) -> File:
    """Stops once it has more than `max_bytes`."""
    data = bytearray()
    try:
        async with client(host) as http, http.stream("GET", url) as response:
            if not response.is_success:
                message = f"{response.url.host} answered {response.status_code} for a file"
                raise RunError(message, code="http_error")
            async for piece in response.aiter_bytes():
                data += piece
                if len(data) > max_bytes:
                    break
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise RunError(f"a file could not be fetched: {error}", code="network_error") from None
    return file_in(response, bytes(data))


def media_type_in(response: httpx2.Response) -> str:
    return response.headers.get("content-type", "").partition(";")[0].strip().lower()


def file_in(response: httpx2.Response, data: bytes) -> File:
    headers = Message()
    headers["content-disposition"] = response.headers.get("content-disposition", "")
    name = (headers.get_filename() or "").replace("\\", "/").rpartition("/")[2]
    name = name or name_in(str(response.url))
    kind = media_type_in(response).removeprefix(UNKNOWN_TYPE) or media_type_of(name)
    return File(name, kind, data, size=len(data))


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
