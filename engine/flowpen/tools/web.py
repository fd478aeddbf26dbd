"""HTTP for built-in tools and providers. The broker makes each request, and adds the credential."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
import msgspec

from flowpen.errors import RunError
from flowpen.files import File
from flowpen.host import Host
from flowpen.tools.answers import file_in
from flowpen.tools.grants import Fetch, Head

TIMEOUT_S = 60.0

PRIVATE_HEADERS = "private_headers"
"""The extension of a request that names the headers which no redirect takes to another site."""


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


@contextmanager
def as_run_errors() -> Iterator[None]:
    """For what the client itself objects to, such as a bad address or endless redirects."""
    try:
        yield
    except httpx2.HTTPError as error:
        raise RunError(f"the request failed: {error}", code="network_error") from None
    except (httpx2.InvalidURL, UnicodeError) as error:
        message = f"the address or a header is not valid: {error}"
        raise RunError(message, code="invalid_value") from None


def with_scheme(url: str) -> str:
    """As a browser reads what was typed."""
    url = url.strip()
    return url if re.match(r"[A-Za-z][\w+.-]*://", url) else f"https://{url}"


async def download(host: Host, url: str, max_bytes: int) -> File:
    """Stops once it has more than `max_bytes`."""
    data = bytearray()
    with as_run_errors():
        async with client(host) as http, http.stream("GET", url) as response:
            if not response.is_success:
                message = f"{response.url.host} answered {response.status_code} for a file"
                raise RunError(message, code="http_error")
            async for piece in response.aiter_bytes():
                data += piece
                if len(data) > max_bytes:
                    break
    return file_in(response, bytes(data))


class _Transport(httpx2.AsyncBaseTransport):
    def __init__(self, host: Host, grant: str) -> None:
        self._host = host
        self._grant = grant

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        has_left = _has_left_its_site(request)
        for name in request.extensions.get(PRIVATE_HEADERS, ()) if has_left else ():
            request.headers.pop(name, None)
        fetch = Fetch(
            request.method,
            str(request.url),
            [
                (name.decode("latin-1"), value.decode("latin-1"))
                for name, value in request.headers.raw
            ],
            await request.aread(),
            min(request.extensions.get("timeout", {}).get("read") or 3600, 3600),
            "" if has_left else self._grant,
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


def _has_left_its_site(request: httpx2.Request) -> bool:
    """A redirect inherits the extensions. Another site may not steer a credential back, either."""
    url, notes = request.url, request.extensions
    was_secure = notes.get("secure", False)
    is_elsewhere = notes.setdefault("site", url.netloc) != url.netloc
    notes["secure"] = url.scheme == "https"
    notes["left"] = bool(notes.get("left") or is_elsewhere or was_secure > notes["secure"])
    return bool(notes["left"])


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
