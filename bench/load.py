"""The load generator. It shares the machine with the server, so it does as little as it can."""

import asyncio
import itertools
import json
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import httptools
import uvloop

from bench.flows import Case

CALL_TIMEOUT_S = 300


@dataclass(frozen=True)
class Target:
    """One flow on a running server."""

    case: Case
    port: int
    path: str
    api_key: str
    reply_in: Callable[[Any], str]
    headers: dict[str, str] = field(default_factory=dict)

    def body(self, arguments: dict[str, str]) -> Any:
        return arguments

    def reply(self, body: bytes) -> str:
        return self.reply_in(json.loads(body))


@dataclass(frozen=True)
class Timings:
    calls_s: list[float]
    elapsed_s: float


def drive(target: Target, *, calls: int, seconds: float = 0, callers: int = 1) -> Timings:
    """Keep `callers` calls in flight until both minimums are met. Every answer is checked."""

    async def call_in_turn(deadline: float) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", target.port)
        try:
            while next(begun) < calls or time.perf_counter() < deadline:
                async with asyncio.timeout(CALL_TIMEOUT_S):
                    durations.append(await _call(target, reader, writer))
        finally:
            writer.close()

    async def call_together() -> Timings:
        start = time.perf_counter()
        await asyncio.gather(*(call_in_turn(start + seconds) for _ in range(callers)))
        return Timings(durations, time.perf_counter() - start)

    begun = itertools.count()
    durations: list[float] = []
    return uvloop.run(call_together())


async def _call(
    target: Target, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> float:
    # A new question defeats any cache, and a new session keeps chat history from growing.
    session_id = str(uuid.uuid4())
    question = f"question {session_id}"
    body = json.dumps(target.body({"input_value": question, "session_id": session_id}))
    headers = "".join(f"{name}: {value}\r\n" for name, value in target.headers.items())
    request = (
        f"POST {target.path} HTTP/1.1\r\nHost: 127.0.0.1:{target.port}\r\n"
        f"x-api-key: {target.api_key}\r\nContent-Type: application/json\r\n"
        f"{headers}Content-Length: {len(body)}\r\n\r\n{body}"
    ).encode()
    response = _Response()
    parser = httptools.HttpResponseParser(response)
    start = time.perf_counter()
    writer.write(request)
    while not response.complete:
        if not (data := await reader.read(1 << 16)):
            raise ConnectionError(f"the server hung up during {target.case.name}")
        parser.feed_data(data)
    duration = time.perf_counter() - start
    if (status := parser.get_status_code()) != 200:
        raise RuntimeError(f"{target.case.name} answered {status}: {response.body[:500]!r}")
    target.case.check(question, target.reply(response.body))
    return duration


class _Response:
    body = b""
    complete = False

    def on_body(self, piece: bytes) -> None:
        self.body += piece

    def on_message_complete(self) -> None:
        self.complete = True
