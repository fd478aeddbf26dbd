"""Streamed calls to servers that speak OpenAI's chat completions."""

import asyncio
import random
import resource
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Self
from urllib.parse import SplitResult

import msgspec

from flowpen.llm import ChatRequest
from flowpen_core.turns import Turns
from flowpen_worker.egress import Guard
from flowpen_worker.model_errors import ModelFailure, network_failure, status_failure
from flowpen_worker.model_reply import Completion, Reply
from flowpen_worker.model_request import Body, adapt, chat_body, chat_headers, chat_url

if TYPE_CHECKING:
    from flowpen_worker.guarded_http import GuardedHttp

__all__ = ["Completion", "ModelClient"]

MAX_CALLS_A_TENANT = 1_000
"""At once. Each holds a descriptor, so further ones wait."""
MAX_RETRIES = 5
FIRST_WAIT_S = 0.5
"""The wait before a retry, doubled each time, unless the server names one."""
MAX_RETRY_AFTER_S = 60
"""When a server asks for a longer wait, the call fails at once."""
MAX_SILENCE_S = 600
"""The default and the longest wait for a server's next bytes. Reasoning can take minutes."""
MAX_ERROR_BYTES = 64 << 10
TAIL_TIMEOUT_S = 0.25
"""How long a finished answer waits for its response to end, so that the connection can be kept."""


class ModelClient:
    """One per worker. It keeps connections alive, and holds many streams at once."""

    def __init__(self) -> None:
        self._http: GuardedHttp | None = None
        descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.turns = Turns(min(MAX_CALLS_A_TENANT, descriptors // 4))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if http := self._http:
            self._http = None
            await http.aclose()

    async def chat(
        self,
        *,
        base_url: str,
        api_key: str,
        model: str,
        request: ChatRequest,
        guard: Guard,
        on_text: Callable[[str], None],
    ) -> Completion:
        """Pass the answer to `on_text` as it is written. Raises `RunError`, never with the key."""
        url, headers = chat_url(base_url), chat_headers(api_key := api_key.strip())
        body = chat_body(model, request)
        timeout_s = min(request.timeout_s or MAX_SILENCE_S, MAX_SILENCE_S)
        retried = 0
        while True:
            reply = Reply(on_text)
            try:
                return await self._attempt(guard, url, headers, body, timeout_s, reply)
            except ModelFailure as failure:
                # Text that was passed on cannot be taken back, so it rules out another attempt.
                if not reply.chars and adapt(body, failure):
                    continue
                wait_s = _wait_before_retry(failure, retried)
                if reply.chars or wait_s is None or retried >= min(request.retries, MAX_RETRIES):
                    raise failure.for_users(url.netloc, api_key) from None
            retried += 1
            await asyncio.sleep(wait_s)

    async def _attempt(
        self,
        guard: Guard,
        url: SplitResult,
        headers: dict[str, str],
        body: Body,
        timeout_s: float,
        reply: Reply,
    ) -> Completion:
        if self._http is None:
            # Imported here, so that a run with no model does not wait for it.
            from flowpen_worker.guarded_http import GuardedHttp

            self._http = GuardedHttp()
        content = msgspec.json.encode(body)
        try:
            async with (
                self._http.request(guard, "POST", url, headers, content, timeout_s) as response,
                aclosing(response.aiter_stream()) as pieces,
            ):
                await _check_head(response.status, response.headers, pieces)
                await _read(pieces, reply)
        except OSError as error:
            # Once the finish reason is in, only the token counts can be lost.
            if not (reply.finish_reason or reply.done):
                raise network_failure(error, midway=reply.chars > 0) from None
        return reply.completion()


async def _check_head(
    status: int, raw_headers: list[tuple[bytes, bytes]], pieces: AsyncIterator[bytes]
) -> None:
    headers = {name.lower(): value for name, value in raw_headers}
    compressed = headers.get(b"content-encoding", b"").lower() not in (b"", b"identity")
    if status != 200:
        raise status_failure(status, headers, b"" if compressed else await _error_body(pieces))
    if compressed:
        raise ModelFailure("compressed its answer, though it was asked not to.")


async def _error_body(pieces: AsyncIterator[bytes]) -> bytes:
    body = bytearray()
    with suppress(OSError):
        async for piece in pieces:
            body += piece
            if len(body) >= MAX_ERROR_BYTES:
                break
    return bytes(body)


async def _read(pieces: AsyncIterator[bytes], reply: Reply) -> None:
    async for piece in pieces:
        reply.feed(piece)
        if reply.done:
            with suppress(OSError):
                async with asyncio.timeout(TAIL_TIMEOUT_S):
                    async for _ in pieces:
                        pass
            return
    reply.end()


def _wait_before_retry(failure: ModelFailure, retried: int) -> float | None:
    if not failure.retry:
        return None
    if failure.retry_after_s is None:
        return FIRST_WAIT_S * 2.0**retried * random.uniform(0.75, 1)
    return failure.retry_after_s if failure.retry_after_s <= MAX_RETRY_AFTER_S else None
