"""Writes a run's events to a client as they happen."""

import asyncio
from collections.abc import AsyncGenerator, Mapping

from starlette.responses import StreamingResponse

# Proxies close a connection that is silent for a minute, and some sooner.
_PING_AFTER_S = 15.0
_HEADERS = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


def event_stream(
    chunks: AsyncGenerator[bytes],
    ping: bytes,
    headers: Mapping[str, str] | None = None,
    media_type: str = "text/event-stream",
) -> StreamingResponse:
    """Each chunk holds all the events that were ready, so that a burst costs one write."""
    return StreamingResponse(
        _kept_alive(chunks, ping),
        media_type=media_type,
        headers={**_HEADERS, **(headers or {})},
    )


async def _kept_alive(chunks: AsyncGenerator[bytes], ping: bytes) -> AsyncGenerator[bytes]:
    while True:
        coming = asyncio.ensure_future(anext(chunks, None))
        try:
            while not (await asyncio.wait([coming], timeout=_PING_AFTER_S))[0]:
                yield ping
        finally:
            coming.cancel()
        if (chunk := coming.result()) is None:
            return
        if chunk:
            yield chunk
