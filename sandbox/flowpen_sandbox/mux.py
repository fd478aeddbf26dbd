"""Many channels on one stream, for both of its ends.

A writer sends only as much as its reader has room for, so the stream itself is always read, and a
slow channel holds up no other.
"""

import asyncio
import socket
import struct
from collections.abc import Callable
from contextlib import suppress

import msgspec

from flowpen.errors import Problem
from flowpen_sandbox import Streams
from flowpen_sandbox.frames import CONTROL, FrameDecoder, ProtocolError, decode, encode, frame
from flowpen_sandbox.messages import MAX_CHANNEL, Close, Control, Credit, Eof

WINDOW = 256 * 1024
"""The most that a channel has under way in one direction."""

_RESET = Problem("connection_reset", "the connection was reset")
_CONTROL = msgspec.json.Decoder(Control)


class Channel:
    def __init__(self, mux: "Mux", channel_id: int) -> None:
        self.id = channel_id
        self.ended: asyncio.Future[Problem | None] = asyncio.get_running_loop().create_future()
        """Done when the other side has closed. Wait for it with `asyncio.wait` or a shield."""
        self.backlog = bytearray()
        """What was written but has no room yet."""
        self._mux = mux
        self._inbox = bytearray()
        self._may_send = WINDOW
        self._may_receive = WINDOW
        self._at_eof = False
        self._closed = False
        self._readable = asyncio.Event()
        self._writable = asyncio.Event()

    @property
    def failed(self) -> bool:
        return self.ended.done() and self.ended.result() is not None

    async def read(self, size: int = WINDOW) -> bytes:
        """What has arrived, or nothing once the other side is done."""
        while not self._inbox and not self._at_eof:
            self._readable.clear()
            await self._readable.wait()
        data = bytes(self._inbox[:size])
        del self._inbox[:size]
        if self._may_receive <= WINDOW // 2 and not self._inbox and not self._at_eof:
            self._mux.send(Credit(self.id, WINDOW - self._may_receive))
            self._may_receive = WINDOW
        return data

    def write(self, data: bytes) -> None:
        if self._closed or self.ended.done():
            return
        self.backlog += data
        while size := min(len(self.backlog), self._may_send, WINDOW):
            self._mux.write(frame(bytes(self.backlog[:size]), self.id))
            del self.backlog[:size]
            self._may_send -= size

    async def drain(self) -> None:
        while self.backlog:
            self._writable.clear()
            await self._writable.wait()
        await self._mux.drain()

    def write_eof(self) -> None:
        self._mux.send(Eof(self.id))

    def close(self, problem: Problem | None = None) -> None:
        if not self._closed:
            self._closed = True
            self._mux.send(Close(self.id, problem))
            self._settle()

    def _receive(self, data: bytes) -> None:
        self._may_receive -= len(data)
        if self._may_receive < 0:
            raise ProtocolError("the sandbox sent more than it was allowed")
        self._inbox += data
        self._readable.set()

    def _handle(self, message: Credit | Eof | Close) -> None:
        if isinstance(message, Credit):
            self._may_send += message.size
            self.write(b"")
            self._writable.set()
            return
        self._at_eof = True
        self._readable.set()
        if isinstance(message, Close) and not self.ended.done():
            self.ended.set_result(message.problem)
            self._settle()

    def _settle(self) -> None:
        self.backlog.clear()
        self._writable.set()
        if self._closed and self.ended.done():
            del self._mux.channels[self.id]


class Mux:
    def __init__(self, streams: Streams) -> None:
        self._reader, self._writer = streams
        self._outbox: list[bytes] = []
        self.channels: dict[int, Channel] = {}
        """A channel stays until both sides have closed it."""

    def open(self, channel_id: int) -> Channel:
        if channel_id in self.channels:
            raise ProtocolError("the sandbox opened a channel twice")
        self.channels[channel_id] = channel = Channel(self, channel_id)
        return channel

    def send(self, message: object) -> None:
        self.write(frame(encode(message)))

    def write(self, data: bytes) -> None:
        # What one turn of the loop writes leaves together, and wakes the other side once.
        if not self._outbox:
            asyncio.get_running_loop().call_soon(self._flush)
        self._outbox.append(data)

    def _flush(self) -> None:
        pieces, self._outbox = self._outbox, []
        if not self._writer.is_closing():
            self._writer.write(b"".join(pieces))

    async def drain(self) -> None:
        with suppress(OSError):  # `serve` notices a broken stream.
            await self._writer.drain()

    async def serve(self, handle: Callable[[Control], None]) -> None:
        """Read until the stream ends. `handle` gets the messages that are not a channel's own."""
        frames = FrameDecoder(WINDOW, MAX_CHANNEL)
        with suppress(OSError):
            while data := await self._reader.read(WINDOW):
                for channel_id, payload in frames.feed(data):
                    if channel_id == CONTROL:
                        self._control(decode(_CONTROL, payload), handle)
                    elif channel := self.channels.get(channel_id):
                        channel._receive(payload)

    def _control(self, message: Control, handle: Callable[[Control], None]) -> None:
        if not isinstance(message, Credit | Eof | Close):
            handle(message)
        elif channel := self.channels.get(message.channel):
            channel._handle(message)

    def abort(self, problem: Problem) -> None:
        """Drop the stream, and end each channel with the problem."""
        self._writer.transport.abort()
        for channel in list(self.channels.values()):
            channel._handle(Close(channel.id, problem))


async def copy_to_channel(reader: asyncio.StreamReader, channel: Channel) -> None:
    """Copy until the socket ends or the other side closes the channel."""
    while not channel.ended.done() and (data := await reader.read(WINDOW)):
        channel.write(data)
        await channel.drain()


async def copy_from_channel(channel: Channel, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):  # The socket's peer may stop reading and still have more to say.
        while (data := await channel.read()) and not writer.is_closing():
            writer.write(data)
            await writer.drain()
        if not writer.is_closing() and not channel.failed and writer.can_write_eof():
            writer.write_eof()


async def splice(channel: Channel, streams: Streams, sent: asyncio.Event | None = None) -> None:
    """Join a channel to a socket until both directions end, and close the socket.

    `sent` is set when all that came by the channel has been passed on.
    """
    reader, writer = streams

    async def inward() -> None:
        await copy_to_channel(reader, channel)
        channel.write_eof()

    async def outward() -> None:
        await copy_from_channel(channel, writer)
        if sent:
            sent.set()
        channel.ended.add_done_callback(lambda _: reading.cancel())

    # With no buffer, closing the socket never waits on a peer that has stopped reading.
    writer.transport.set_write_buffer_limits(0)
    try:
        async with asyncio.TaskGroup() as tasks:
            reading = tasks.create_task(inward())
            tasks.create_task(outward())
    except* OSError:
        channel.close(_RESET)
    finally:
        if channel.failed and not writer.is_closing():
            # A reset is passed on as one, or a cut reply would look whole.
            sock = writer.get_extra_info("socket")
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        writer.transport.abort()
