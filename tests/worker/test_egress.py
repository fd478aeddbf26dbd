"""The guard, aimed only at a loopback listener that each test opens."""

import asyncio
import socket
import threading

import pytest

from flowpen.errors import RunError
from flowpen_core.addresses import parse_allowed
from flowpen_core.tenant import Tenant
from flowpen_worker import egress
from flowpen_worker.egress import Guard

REMEDY = "Ask the operator."


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


@pytest.fixture
def port(listener):
    return listener.getsockname()[1]


@pytest.fixture
def lookups(monkeypatch):
    """Every name resolves to the listener's address. Lists the names that were asked for."""
    asked = []

    def getaddrinfo(host, port, **_):
        asked.append(host)
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", port))]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return asked


def guard(*entries):
    return Guard(parse_allowed(entries), remedy=REMEDY)


async def assert_connects(dialling, listener):
    reader, writer = await dialling
    with listener.accept()[0] as accepted:
        accepted.sendall(b"hello")
    assert await reader.read() == b"hello"
    writer.close()
    await writer.wait_closed()


async def assert_refused(dialling, listener):
    with pytest.raises(RunError) as refusal:
        await dialling
    with pytest.raises(BlockingIOError):
        listener.accept()
    assert refusal.value.problem.code == "egress_denied"
    assert str(refusal.value).endswith(REMEDY)
    return str(refusal.value)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "::ffff:127.0.0.1"])
async def test_a_listed_address_is_reached_under_any_of_its_names(listener, port, host):
    await assert_connects(guard(f"127.0.0.1:{port}").dial(host, port), listener)


async def test_a_listed_name_is_resolved_once(listener, port, lookups):
    await assert_connects(guard(f"models.test:{port}").dial("Models.TEST", port), listener)
    assert lookups == ["models.test"]


async def test_loopback_is_closed_by_default(listener, port):
    assert f"127.0.0.1:{port}" in await assert_refused(guard().dial("127.0.0.1", port), listener)


async def test_listing_one_name_does_not_open_its_address_to_another(listener, port, lookups):
    await assert_refused(guard(f"models.test:{port}").dial("other.test", port), listener)


async def test_a_closed_port_is_refused_without_a_lookup(listener, port, lookups):
    await assert_refused(guard().dial("models.test", port), listener)
    assert lookups == []


@pytest.mark.parametrize("host", ["", "127.0.0.1\0.test", "a b", "x" * 5000])
async def test_a_malformed_host_is_refused(listener, port, lookups, host):
    message = await assert_refused(guard(f"127.0.0.1:{port}").dial(host, port), listener)
    assert "not a valid host" in message


async def test_one_tenants_slow_names_time_out_and_hold_up_no_other(port, monkeypatch):
    released = threading.Event()

    def getaddrinfo(host, port, **_):
        if host == "slow.test":
            released.wait()
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", port))]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    ann, bob = (
        egress.tenants_guard(Tenant(name, name), (f"127.0.0.1:{port}",)) for name in ("ann", "bob")
    )
    try:
        with monkeypatch.context() as patch:
            patch.setattr(egress, "LOOKUP_TIMEOUT_S", 0.01)
            dials = [ann.dial("slow.test", port) for _ in range(200)]
            failures = await asyncio.gather(*dials, return_exceptions=True)
        _, writer = await bob.dial("quick.test", port)
    finally:
        released.set()

    writer.close()
    assert {type(failure) for failure in failures} == {TimeoutError}
