"""Joins each run's socket to its channel on the stream, so that a run holds only its own end."""

import asyncio
import gc
import os
import socket
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import NoReturn

from flowpen_sandbox.guest.proxy import Proxy
from flowpen_sandbox.guest.shelf import Shelf
from flowpen_sandbox.guest.spares import Process, Spares
from flowpen_sandbox.guest.stream import Stream
from flowpen_sandbox.limits import Limits
from flowpen_sandbox.messages import Control, Load, Preload, Ready, Release, Start, Unload
from flowpen_sandbox.mux import Channel, Mux

_READ_SIZE = 64 * 1024


def main(
    stream: Stream,
    parent: socket.socket,
    listener: socket.socket,
    limits: Limits,
    ready: Ready,
) -> NoReturn:
    async def serve() -> None:
        loop = asyncio.get_running_loop()
        # A link in an unknown state could strand runs. Without one, the sandbox is replaced.
        loop.set_exception_handler(lambda *_: os._exit(1))
        mux = Mux(await stream.open())
        link = _Link(mux, Spares(parent), Proxy(mux, limits))
        await asyncio.start_server(link.proxy.serve, sock=listener, backlog=1024)
        mux.send(ready)
        await mux.serve(link.handle)

    gc.enable()
    try:
        asyncio.new_event_loop().run_until_complete(serve())
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(0)


class _Link:
    def __init__(self, mux: Mux, spares: Spares, proxy: Proxy) -> None:
        self.proxy = proxy
        self._mux = mux
        self._spares = spares
        self._shelf = Shelf()
        self._loop = asyncio.get_running_loop()
        self._tasks: set[asyncio.Task[None]] = set()
        self._releasable: dict[int, asyncio.Task[None]] = {}
        """By channel, the copying for each run that has no tenant code."""

    def handle(self, message: Control) -> None:
        if isinstance(message, Preload):
            self._spares.preload(message)
        elif isinstance(message, Start):
            self._begin(self._run(self._mux.open(message.channel), message))
        elif isinstance(message, Load):
            self._begin(self._shelf.load(message.digest, self._mux.open(message.channel)))
        elif isinstance(message, Unload):
            self._begin(self._shelf.unload(message.digest))
        elif isinstance(message, Release) and message.channel in self._releasable:
            self._releasable[message.channel].cancel()

    def _begin(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := self._loop.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _run(self, channel: Channel, start: Start) -> None:
        def end(_: object = None) -> None:
            self._spares.end(process)

        process = await self._spares.take(has_code=start.has_code)
        self.proxy.runs[process.token] = channel.id
        channel.ended.add_done_callback(end)
        feeding = self._loop.create_task(self._feed(channel, process.channel))
        copying = self._loop.create_task(self._copy(process, channel))
        if not start.has_code:
            self._releasable[channel.id] = copying
        await asyncio.wait([copying])
        self._releasable.pop(channel.id, None)
        feeding.cancel()
        if copying.cancelled() and channel.ended.remove_done_callback(end):
            self._spares.give_back(process)
            channel.close()
        else:
            feeding.add_done_callback(lambda _: process.channel.close())
            end()
            problem = await process.ended
            if start.has_code:
                await self._shelf.after_code()
            channel.close(problem)
        del self.proxy.runs[process.token]

    async def _copy(self, process: Process, channel: Channel) -> None:
        with suppress(ConnectionError):
            while not channel.ended.done() and (
                data := await self._loop.sock_recv(process.channel, _READ_SIZE)
            ):
                channel.write(data)
                await channel.drain()

    async def _feed(self, channel: Channel, process: socket.socket) -> None:
        with suppress(ConnectionError):
            while not channel.ended.done() and (data := await channel.read()):
                await self._loop.sock_sendall(process, data)
