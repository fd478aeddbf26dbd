"""A container's attached standard input and output, as one byte stream."""

import asyncio
import socket
import struct

from flowpen_sandbox import Streams

ERRORS_KEPT = 2000

_HEADER = struct.Struct(">BxxxI")
"""The engine puts this before each piece of output: its file descriptor, and its length."""


class Attachment(asyncio.StreamReaderProtocol):
    def __init__(self) -> None:
        self.errors = b""
        """The end of what the container wrote to its standard error."""
        self._output = asyncio.StreamReader()
        self._pending = bytearray()
        super().__init__(self._output)

    async def open(self, attached: socket.socket) -> Streams:
        loop = asyncio.get_running_loop()
        transport, _ = await loop.create_connection(lambda: self, sock=attached)
        return self._output, asyncio.StreamWriter(transport, self, self._output, loop)

    def data_received(self, data: bytes) -> None:
        self._pending += data
        while len(self._pending) >= _HEADER.size:
            descriptor, length = _HEADER.unpack_from(self._pending)
            if len(self._pending) < (end := _HEADER.size + length):
                return
            piece = bytes(self._pending[_HEADER.size : end])
            del self._pending[:end]
            if descriptor == 1:
                super().data_received(piece)
            else:
                self.errors = (self.errors + piece)[-ERRORS_KEPT:]
