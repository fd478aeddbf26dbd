"""Tenant code reaches allowed hosts with its usual libraries. Each host is a local listener."""

import asyncio
import hashlib
import shutil
import socket
import ssl
import struct
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from flowpen_sandbox.limits import Limits
from tests.sandbox.harness import lacking, until

FETCH = """
    import asyncio, ssl, subprocess, urllib.request
    import httpx, requests

    async def with_async_httpx(url, trust):
        async with httpx.AsyncClient(verify=trust) as client:
            return (await client.get(url)).text

    def main(client, url, certificate):
        open("/tmp/ca.pem", "w").write(certificate)
        trust = ssl.create_default_context(cafile="/tmp/ca.pem")
        return {
            "requests": lambda: requests.get(url, verify="/tmp/ca.pem").text,
            "httpx": lambda: httpx.get(url, verify=trust).text,
            "async httpx": lambda: asyncio.run(with_async_httpx(url, trust)),
            "urllib": lambda: urllib.request.urlopen(url, context=trust).read().decode(),
            "curl": lambda: subprocess.check_output(
                ["curl", "--fail", "--cacert", "/tmp/ca.pem", url], text=True
            ),
        }[client]()
"""
CLIENTS = ["requests", "httpx", "async httpx", "urllib", "curl"]


@pytest.fixture
async def listen(tenants):
    async with AsyncExitStack() as servers:

        async def listen(host, port, handler, **options):
            async def serve(reader, writer):
                servers.callback(writer.transport.abort)
                with suppress(OSError, EOFError):
                    await handler(reader, writer)

            server = await asyncio.start_server(serve, "127.0.0.1", **options)
            await servers.enter_async_context(server)
            tenants.allowed[host, port] = server.sockets[0].getsockname()[1]

        yield listen


@pytest.fixture
def tls(tmp_path):
    """A server's context for shop.test, and its certificate."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=shop.test")
    day = timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("shop.test")]), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(pem := serialization.Encoding.PEM)
    )
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (both := tmp_path / "server.pem").write_bytes(certificate + secret)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(both)
    return context, certificate.decode()


async def repeat_request(reader, writer):
    head = await reader.readuntil(b"\r\n\r\n")
    writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(head), head))


@pytest.mark.parametrize("client", CLIENTS)
async def test_usual_clients_reach_an_allowed_host_and_say_why_not_another(
    tenants, listen, tls, client
):
    if client == "curl" and not shutil.which("curl", path="/usr/bin"):
        lacking("curl is not installed")
    context, certificate = tls
    await listen("shop.test", 80, repeat_request)
    await listen("shop.test", 443, repeat_request, ssl=context)
    for scheme in ("http", "https"):
        url = f"{scheme}://shop.test/items?page=2"
        seen = await tenants.result(FETCH, client=client, url=url, certificate=certificate)
        assert seen.startswith("GET /items?page=2 HTTP/1.1")
        assert "Host: shop.test" in seen
        assert "proxy" not in seen.lower()
    run = await tenants.run(FETCH, client=client, url="http://other.test", certificate=certificate)
    refusal = "other.test:80 is not allowed; the operator can allow it"
    assert refusal in run.error.message
    assert run.logs == [refusal]


@pytest.mark.parametrize("client", ["requests", "urllib"])
async def test_a_redirect_cannot_lead_to_a_listener_that_is_not_allowed(
    tenants, listen, tls, client
):
    with socket.create_server(("127.0.0.1", 0)) as canary:
        canary.setblocking(False)
        target = f"127.0.0.1:{canary.getsockname()[1]}"

        async def redirect(reader, writer):
            await reader.readuntil(b"\r\n\r\n")
            head = f"HTTP/1.1 302 Found\r\nLocation: http://{target}/\r\nContent-Length: 0\r\n\r\n"
            writer.write(head.encode())

        await listen("shop.test", 80, redirect)
        run = await tenants.run(FETCH, client=client, url="http://shop.test", certificate=tls[1])

        assert f"{target} is not allowed" in run.error.message
        with pytest.raises(BlockingIOError):
            canary.accept()


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "2001:db8::1"])
async def test_large_data_crosses_both_ways_and_each_way_closes_alone(tenants, listen, host):
    async def reverse(reader, writer):
        writer.write((await reader.read())[::-1])
        writer.write_eof()

    await listen(host, 7000, reverse)
    digest = await tenants.result(
        """
        import hashlib, socket
        def main(name):
            connection = socket.create_connection((name, 7000), timeout=30)
            connection.sendall(bytes(range(256)) * 20_000)
            connection.shutdown(socket.SHUT_WR)
            return hashlib.sha256(connection.makefile("rb").read()).hexdigest()
        """,
        name=host,
    )
    assert digest == hashlib.sha256((bytes(range(256)) * 20_000)[::-1]).hexdigest()


async def test_a_reply_that_is_cut_off_does_not_look_whole(tenants, listen):
    async def reset(reader, writer):
        await reader.read(1)
        linger = struct.pack("ii", 1, 0)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        writer.transport.abort()

    await listen("flaky.test", 7000, reset)
    run = await tenants.run("""
        import socket
        def main():
            connection = socket.create_connection(("flaky.test", 7000))
            return connection.send(b"?"), connection.recv(9)
    """)
    assert "ConnectionResetError" in run.error.message


async def test_what_a_run_writes_just_before_it_ends_still_arrives(tenants, listen):
    heard = []

    async def hear(reader, writer):
        heard.append(len(await reader.read()))

    await listen("sink.test", 7000, hear)
    await tenants.result("""
        import asyncio
        async def main():
            _, writer = await asyncio.open_connection("sink.test", 7000)
            writer.write(b"x" * 2_000_000)
            writer.close()
            await writer.wait_closed()
    """)
    await until(lambda: heard)
    assert heard == [2_000_000]


async def test_an_unread_connection_holds_up_nothing_and_closes_with_its_run(tenants, listen):
    written, closed = [], asyncio.Event()

    async def flood(reader, writer):
        try:
            while True:
                writer.write(b"x" * 2**20)
                await writer.drain()
                written.append(1)
        finally:
            closed.set()

    await listen("flood.test", 7000, flood)
    await listen("shop.test", 80, repeat_request)
    async with tenants.running("""
        import socket, time
        def main():
            connection = socket.create_connection(("flood.test", 7000))
            print("connected")
            time.sleep(600)
    """):
        fetch = "import requests\ndef main(): return requests.get('http://shop.test').status_code"
        assert await tenants.result(fetch) == 200
        assert len(written) < 50
    await until(closed.is_set)


async def test_connections_are_capped_and_closed_ones_do_not_count(tenants, listen):
    async def hold(reader, writer):
        await reader.read()
        writer.close()

    await listen("hold.test", 7000, hold)
    run = await tenants.run(
        """
        import socket
        def main():
            for _ in range(30):
                connection = socket.create_connection(("hold.test", 7000))
                connection.shutdown(socket.SHUT_WR), connection.recv(1)
            print("one at a time")
            return [socket.create_connection(("hold.test", 7000)) for _ in range(11)]
        """,
        limits=Limits(max_connections=10),
    )
    assert run.logs == ["one at a time"]
    assert "the tenant has 10 connections open" in run.error.message
