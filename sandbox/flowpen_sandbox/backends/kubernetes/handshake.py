"""The worker's end of the connection to a pod. `flowpen_sandbox.guest.tcp` is the other.

A pod that fails to connect to the canary cannot tell a firewall from a port where nothing listens.
So the worker vouches for the canary: it listens throughout, at the very address that the pod tried,
and then connects to it itself.
"""

import asyncio
import secrets
from dataclasses import dataclass
from typing import NamedTuple, Self

from flowpen.errors import Unavailable
from flowpen_sandbox import Streams
from flowpen_sandbox.guest import tcp

CONNECT_TIMEOUT_S = 2.0
ATTEMPT_TIMEOUT_S = 0.2
"""For the pod's attempt on the canary, on top of four round trips."""
ANSWER_TIMEOUT_S = 30.0

_OPEN = """\
A sandbox's pod reached this worker's canary port, so its network is open and it will run nothing.
Check that the NetworkPolicy `sandboxes` exists, that no other policy allows egress from that
namespace, and that the cluster's network plugin enforces NetworkPolicy."""

_TRANSLATED = """\
This worker is at {ours}, but a sandbox's pod sees it at {theirs!r:.60}, so the canary check proves
nothing. Run workers in the cluster, with no NAT or mesh proxy between them and the sandboxes."""


class Passwords(NamedTuple):
    token: bytes
    """Shows the pod that this is its worker."""
    countersign: str
    """Shows the worker that this is its pod, and not another that was given the same address."""

    @classmethod
    def new(cls) -> Self:
        return cls(secrets.token_bytes(tcp.TOKEN_SIZE), secrets.token_hex(16))


class _Reader(asyncio.StreamReader):
    has_data = False

    def feed_data(self, data: bytes) -> None:  # type: ignore[override]
        self.has_data = True
        super().feed_data(data)


@dataclass(eq=False)
class Connection:
    reader: _Reader
    writer: asyncio.StreamWriter
    round_trip_s: float

    @property
    def streams(self) -> Streams:
        return self.reader, self.writer

    @property
    def has_served(self) -> bool:
        """Whether the guest has said anything. Its first words are that it is ready."""
        return self.reader.has_data

    def abort(self) -> None:
        self.writer.transport.abort()

    async def shake_hands(self, passwords: Passwords, patience_s: float) -> None:
        """Returns only if this is the right pod, and it has no way out."""
        try:
            async with asyncio.timeout(patience_s + ANSWER_TIMEOUT_S):
                await self._check(passwords, patience_s)
        except (OSError, ValueError) as error:
            cause = "it gave no valid answer" if isinstance(error, ValueError) else repr(error)
            raise Unavailable(f"A sandbox's pod failed the canary check: {cause}") from error
        self.reader.has_data = False

    async def _check(self, passwords: Passwords, patience_s: float) -> None:
        ours = self.writer.get_extra_info("sockname")[0]
        async with await asyncio.start_server(
            lambda _, visitor: visitor.close(), ours, 0
        ) as canary:
            port = canary.sockets[0].getsockname()[1]
            timeout_s = ATTEMPT_TIMEOUT_S + 4 * self.round_trip_s
            greeting = tcp.Greeting(passwords.token, port, timeout_s, patience_s)
            self.writer.write(tcp.GREETING.pack(*greeting))
            countersign, theirs, verdict = (await self.reader.readline()).decode("ascii").split()
            if not secrets.compare_digest(countersign, passwords.countersign):
                raise Unavailable("Something else answered at the address of a sandbox's pod.")
            if verdict != tcp.BLOCKED:
                raise Unavailable(_OPEN)
            if theirs != ours:
                raise Unavailable(_TRANSLATED.format(ours=ours, theirs=theirs))
            await _visit(ours, port)


async def _visit(host: str, port: int) -> None:
    reader, writer = await asyncio.open_connection(host, port)
    try:
        await reader.read()
    finally:
        writer.close()


async def connect(host: str, port: int = tcp.PORT) -> Connection | None:
    """None if the pod does not listen yet, or the network does not carry us there yet."""
    loop, reader = asyncio.get_running_loop(), _Reader()
    protocol, started = asyncio.StreamReaderProtocol(reader), loop.time()
    try:
        async with asyncio.timeout(CONNECT_TIMEOUT_S):
            transport, _ = await loop.create_connection(lambda: protocol, host, port)
    except OSError:
        return None
    tcp.tune(transport.get_extra_info("socket"))
    writer = asyncio.StreamWriter(transport, protocol, reader, loop)
    return Connection(reader, writer, loop.time() - started)
