"""An HTTP proxy on the sandbox's loopback, which gives each connection a channel to the worker."""

import asyncio
from binascii import a2b_base64
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from flowpen.errors import Problem
from flowpen_sandbox.limits import Limits
from flowpen_sandbox.messages import CONNECTED, Connect
from flowpen_sandbox.mux import Mux, splice

ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"

_HOP_HEADERS = ("proxy-authorization", "proxy-connection", "connection", "keep-alive")


class ProxyRequest(NamedTuple):
    token: str
    host: str
    port: int
    head: bytes | None
    """What to send first, for a plain HTTP request. None asks for a tunnel."""


def parse_request(head: bytes) -> ProxyRequest:
    """Raises `ValueError` for what is not a proxy request."""
    from urllib.parse import urlsplit  # Most tenants never need its half a megabyte.

    first, *lines = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
    method, target, version = first.split(" ")
    named = [(line.partition(":")[0].lower(), line) for line in lines]
    credentials = dict(named).get("proxy-authorization", "").rpartition(" ")[2]
    token = a2b_base64(credentials).decode().partition(":")[2]
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    port = 80 if url.port is None and url.scheme == "http" else url.port
    if not url.hostname or len(url.hostname) > 255 or not port:
        raise ValueError(f"{target!r:.300} is not a host and port")
    if method == "CONNECT":
        return ProxyRequest(token, url.hostname, port, None)
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    kept = [line for name, line in named if name not in _HOP_HEADERS]
    # The client's next request may be for another host, so it needs a connection of its own.
    onward = "\r\n".join([f"{method} {path} {version}", *kept, "Connection: close", "", ""])
    return ProxyRequest(token, url.hostname, port, onward.encode("latin-1"))


class Proxy:
    def __init__(self, mux: Mux, limits: Limits) -> None:
        self.runs: dict[str, int] = {}
        """By token, the channels of the runs under way."""
        self._mux = mux
        self._limit = limits.max_connections
        self._open = 0
        self._channel_ids = count(2, 2)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, asyncio.LimitOverrunError):
            head = await reader.readuntil(b"\r\n\r\n")
            try:
                problem = await self._connect(parse_request(head), reader, writer)
            except ValueError as error:
                problem = Problem("bad_request", str(error))
            if problem:
                body = problem.message.encode() + b"\n"
                writer.write(
                    b"HTTP/1.1 502 Bad Gateway\r\nContent-Type: text/plain; charset=utf-8\r\n"
                    b"Connection: close\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
                )
        writer.close()

    async def _connect(
        self, request: ProxyRequest, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> Problem | None:
        if request.token not in self.runs:
            return Problem("bad_request", "use the proxy's address as `http_proxy` gives it")
        if self._open >= self._limit:
            return Problem("connection_limit", f"the tenant has {self._limit} connections open")
        channel = self._mux.open(next(self._channel_ids))
        self._mux.send(Connect(channel.id, self.runs[request.token], request.host, request.port))
        self._open += 1
        try:
            if not await channel.read(len(CONNECTED)):
                return await channel.ended or Problem("run_ended", "the run has ended")
            if request.head is None:
                writer.write(ESTABLISHED)
            else:
                channel.write(request.head)
            await splice(channel, (reader, writer))
            return None
        finally:
            channel.close()
            channel.ended.add_done_callback(self._release)

    def _release(self, _: object) -> None:
        self._open -= 1
