"""Kept-alive HTTP connections that a `Guard` dials.

This uses httpx2's transport layer alone, which is where a dialler can be plugged in. That layer has
no redirects, proxy variables, netrc, cookies or decompression, so none can be left on by mistake.
"""

import asyncio
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import SplitResult

import httpcore2

from flowpen_worker.egress import CONNECT_TIMEOUT_S, Guard

KEEP_ALIVE_S = 30
MAX_IDLE_CONNECTIONS = 100
"""For each guard. Busy connections are limited by those who make the calls."""

_WITH_BODY = ("POST", "PUT", "PATCH")


@dataclass
class _Pool:
    connections: httpcore2.AsyncConnectionPool
    users: int = 0
    used_lately: bool = True


class GuardedHttp:
    """Each guard has its own connections, so none serves a caller who could not have opened it."""

    def __init__(self) -> None:
        self._pools: dict[tuple[Guard, str], _Pool] = {}
        self._sweeper = asyncio.create_task(self._close_unused_pools())

    @asynccontextmanager
    async def request(
        self,
        guard: Guard,
        method: str,
        url: SplitResult,
        headers: dict[str, str],
        body: bytes,
        timeout_s: float,
    ) -> AsyncIterator[httpcore2.Response]:
        """The timeout is for each wait. Leaving before the body's end closes the connection.

        Raises `TimeoutError`, another `OSError` when the network fails, or the guard's refusal.
        """
        pool = self._pool(guard, url.scheme)
        pool.users += 1
        try:
            async with pool.connections.stream(
                method,
                url.geturl(),
                headers=list(({"Host": url.netloc} | headers).items()),
                content=body if body or method in _WITH_BODY else None,
                extensions={"timeout": dict.fromkeys(("connect", "read", "write"), timeout_s)},
            ) as response:
                yield response
        except httpcore2.ProtocolError as error:
            raise ConnectionError(str(error)) from None
        finally:
            pool.users -= 1
            pool.used_lately = True

    async def aclose(self) -> None:
        self._sweeper.cancel()
        await asyncio.wait([self._sweeper])
        while self._pools:
            await self._pools.popitem()[1].connections.aclose()

    def _pool(self, guard: Guard, scheme: str) -> _Pool:
        if (guard, scheme) not in self._pools:
            self._pools[guard, scheme] = _Pool(
                httpcore2.AsyncConnectionPool(
                    ssl_context=self._tls if scheme == "https" else None,
                    max_connections=None,
                    max_keepalive_connections=MAX_IDLE_CONNECTIONS,
                    keepalive_expiry=KEEP_ALIVE_S,
                    network_backend=_Dialler(guard),
                )
            )
        return self._pools[guard, scheme]

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return httpcore2.default_ssl_context()

    async def _close_unused_pools(self) -> None:
        # A pool expires its connections only while it is being used.
        while True:
            await asyncio.sleep(KEEP_ALIVE_S)
            for key, pool in list(self._pools.items()):
                if not pool.users and not pool.used_lately:
                    await self._pools.pop(key).connections.aclose()
                pool.used_lately = False


async def body_of(response: httpcore2.Response) -> AsyncGenerator[bytes, None]:
    """For a reader that must see a broken body as an `OSError` before it leaves the request."""
    try:
        async with aclosing(response.aiter_stream()) as pieces:
            async for piece in pieces:
                yield piece
    except httpcore2.ProtocolError as error:
        raise ConnectionError(str(error)) from None


class _Dialler(httpcore2.AsyncNetworkBackend):
    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        async with asyncio.timeout(timeout):
            return _Stream(*await self._guard.dial(host, port))


class _Stream(httpcore2.AsyncNetworkStream):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        async with asyncio.timeout(timeout):
            return await self._reader.read(max_bytes)

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if self._writer.is_closing():
            raise ConnectionResetError("the server closed the connection")
        if buffer:
            self._writer.write(buffer)
            async with asyncio.timeout(timeout):
                await self._writer.drain()

    async def aclose(self) -> None:
        self._writer.transport.abort()

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        try:
            async with asyncio.timeout(min(timeout or CONNECT_TIMEOUT_S, CONNECT_TIMEOUT_S)):
                await self._writer.start_tls(ssl_context, server_hostname=server_hostname)
        except BaseException:
            await self.aclose()
            raise
        return self

    def get_extra_info(self, info: str) -> Any:
        # The pool asks this of an idle connection, to learn whether the server has closed it.
        if info == "is_readable":
            return self._reader.at_eof() or self._writer.is_closing()
        return self._writer.get_extra_info(info)
