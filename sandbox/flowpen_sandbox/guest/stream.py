"""The guest's end of the stream: a socket on standard input, or else pipes on input and output."""

import asyncio
import os
import socket
import stat

from flowpen_sandbox import Streams


class Stream:
    def __init__(self) -> None:
        self._input = os.dup(0)
        self._output = None if stat.S_ISSOCK(os.fstat(0).st_mode) else os.dup(1)

    def read_exactly(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (piece := os.read(self._input, size - len(data))):
                raise SystemExit("the stream ended before the sandbox was set up")
            data += piece
        return data

    async def open(self) -> Streams:
        if self._output is None:
            return await asyncio.open_connection(sock=socket.socket(fileno=self._input))
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
        incoming = asyncio.StreamReaderProtocol(reader)
        await loop.connect_read_pipe(lambda: incoming, os.fdopen(self._input, "rb", 0))
        transport, outgoing = await loop.connect_write_pipe(
            asyncio.streams.FlowControlMixin, os.fdopen(self._output, "wb", 0)
        )
        return reader, asyncio.StreamWriter(transport, outgoing, reader, loop)

    def close(self) -> None:
        os.close(self._input)
        if self._output is not None:
            os.close(self._output)
