"""An OpenAI-compatible server that takes its time, and costs the machine next to nothing."""

import asyncio
import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvloop

WORD = "word "


def _chunk(text: str) -> bytes:
    data = f"data: {text}\n\n".encode()
    return b"%x\r\n%b\r\n" % (len(data), data)


def _delta(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
    return _chunk(json.dumps({"choices": [{"delta": delta, "finish_reason": finish_reason}]}))


@contextmanager
def slow_model(words: int, pause_s: float) -> Iterator[str]:
    """Gives its address. Each answer has so many words, with a pause before each."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                await reader.readexactly(int(re.findall(rb"(?i)content-length: (\d+)", head)[0]))
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n")
                writer.write(b"Transfer-Encoding: chunked\r\n\r\n")
                for _ in range(words):
                    await asyncio.sleep(pause_s)
                    writer.write(_delta({"content": WORD}))
                writer.write(_delta({}, "stop") + _chunk("[DONE]") + b"0\r\n\r\n")
        writer.close()

    loop = uvloop.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(answer, "127.0.0.1", 0, backlog=2048))
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        loop.call_soon_threadsafe(server.close)
