"""Both ends of a pod's handshake, on loopback."""

import asyncio
import errno
import socket
from unittest.mock import MagicMock, Mock

import pytest

from flowpen.errors import Unavailable
from flowpen_sandbox.backends.kubernetes import handshake
from flowpen_sandbox.guest import tcp

PASSWORDS = handshake.Passwords.new()
GREETING = tcp.Greeting(PASSWORDS.token, 1, 1.0, 60.0)


def test_only_the_caller_with_the_token_is_admitted():
    wrong = tcp.GREETING.pack(*GREETING._replace(token=bytes(tcp.TOKEN_SIZE)))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        callers = [socket.create_connection(listener.getsockname()) for _ in range(4)]
        for caller, sent in zip(
            callers, [b"", b"GET /", wrong, tcp.GREETING.pack(*GREETING)], strict=True
        ):
            caller.sendall(sent)
            caller.shutdown(socket.SHUT_WR)
        stream, greeting = tcp.admit(listener, tcp.digest_of(PASSWORDS.token))
    with stream:
        stream.send(b"+")
    assert greeting == GREETING
    assert [caller.recv(1) for caller in callers] == [b"", b"", b"", b"+"]
    for caller in callers:
        caller.close()


def test_a_pod_that_no_worker_calls_exits(monkeypatch):
    monkeypatch.setattr(tcp, "WAIT_FOR_WORKER_S", 0.01)
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.raises(SystemExit):
        tcp.admit(listener, "")


def verdict_after(monkeypatch, *attempts):
    monkeypatch.setattr(socket, "create_connection", Mock(side_effect=attempts))
    return tcp.is_blocked("127.0.0.1", GREETING._replace(patience_s=0))


def test_lost_packets_do_not_pass_for_a_firewall(monkeypatch):
    assert not verdict_after(monkeypatch, TimeoutError, TimeoutError, MagicMock())
    assert verdict_after(monkeypatch, TimeoutError, TimeoutError, TimeoutError)


def test_an_error_that_says_nothing_of_the_network_is_no_pass(monkeypatch):
    with pytest.raises(OSError, match="no room"):
        verdict_after(monkeypatch, OSError(errno.ENOBUFS, "no room"))


async def shake_hands_with(answer):
    async def pod(reader, writer):
        await reader.readexactly(tcp.GREETING.size)
        writer.write(answer.encode())
        writer.close()

    async with await asyncio.start_server(pod, "127.0.0.1", 0) as server:
        connection = await handshake.connect(*server.sockets[0].getsockname())
        try:
            await connection.shake_hands(PASSWORDS, 0)
        finally:
            connection.abort()


ANSWERS = {
    "another pod at the address": ("other 127.0.0.1 blocked\n", "Something else answered"),
    "an open network": ("{} 127.0.0.1 open\n", "its network is open"),
    "an address where the canary is not": ("{} 127.0.0.2 blocked\n", "proves\nnothing"),
    "silence": ("", "no valid answer"),
    "garbage": ("é" * 100_000, "no valid answer"),
}


@pytest.mark.parametrize("name", ANSWERS)
async def test_the_worker_refuses(name):
    answer, cause = ANSWERS[name]
    with pytest.raises(Unavailable, match=cause):
        await shake_hands_with(answer.format(PASSWORDS.countersign))


async def test_blocked_counts_only_if_the_canary_listens(monkeypatch):
    blocked = f"{PASSWORDS.countersign} 127.0.0.1 blocked\n"
    await shake_hands_with(blocked)
    monkeypatch.setattr(asyncio, "open_connection", Mock(side_effect=ConnectionRefusedError))
    with pytest.raises(Unavailable, match="failed the canary check"):
        await shake_hands_with(blocked)
