"""Small requests to an authorization server."""

import asyncio
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Struct

from flowpen.errors import BadInput, RunError
from flowpen_core.urls import web_address
from flowpen_worker.egress import Guard
from flowpen_worker.fetching import Fetcher

TIMEOUT_S = 20

_MAX_ANSWER_BYTES = 65_536


class Reply(Struct):
    status: int
    challenge: str
    """Its WWW-Authenticate."""
    fields: dict[str, Any]

    def text(self, name: str) -> str:
        return value if isinstance(value := self.fields.get(name), str) else ""

    def texts(self, name: str) -> list[str]:
        values = self.fields.get(name)
        return [each for each in values if isinstance(each, str)] if type(values) is list else []

    @property
    def complaint(self) -> str:
        # Its description may quote what was sent.
        return self.text("error")[:100] or f"it answered {self.status}"


@dataclass(frozen=True)
class Outside:
    fetcher: Fetcher
    guard: Guard

    async def ask(
        self, method: str, address: str, headers: dict[str, str] | None = None, body: bytes = b""
    ) -> Reply:
        """Follows no redirect, and reads only what may be a JSON object."""
        try:
            url = web_address(address, "an OAuth address", "https://example.com/oauth")
        except BadInput as error:
            raise refusal(error.problem.message) from None
        headers = {"Accept": "application/json", "User-Agent": "flowpen", **(headers or {})}
        answer = bytearray()
        try:
            async with (
                asyncio.timeout(TIMEOUT_S),
                self.fetcher.send(self.guard, method, url, headers, body, TIMEOUT_S) as response,
                aclosing(response.aiter_stream()) as pieces,
            ):
                if b"event-stream" not in _header(response.headers, b"content-type"):
                    async for piece in pieces:
                        answer += piece
                        if len(answer) > _MAX_ANSWER_BYTES:
                            break
        except (OSError, UnicodeError) as error:
            cause = str(error) or "it did not answer in time"
            raise refusal(f"the request to {url.netloc} failed: {cause}") from None
        challenge = _header(response.headers, b"www-authenticate").decode("latin-1")
        with suppress(ValueError, RecursionError):
            return Reply(response.status, challenge, msgspec.json.decode(answer, type=dict))
        return Reply(response.status, challenge, {})


def refusal(message: str) -> RunError:
    return RunError(message, code="tool_auth")


def _header(headers: list[tuple[bytes, bytes]], wanted: bytes) -> bytes:
    return b", ".join(value for name, value in headers if name.lower() == wanted)
