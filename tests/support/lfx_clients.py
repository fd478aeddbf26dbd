"""Runs `lfx` commands and `lfx-mcp` against a test's server. This file is both ends.

The lfx process has a network of its own, so a Unix socket leads from there to that one server.
"""

import asyncio
import json
import os
import socket
import socketserver
import tempfile
import threading
from contextlib import chdir, contextmanager, suppress
from unittest import mock


class Lfx:
    def __init__(self, client, relay):
        self._where = {"relay": relay, "key": client.key}

    def command(self, folder, *arguments):
        """What it printed, if it succeeded."""
        status, output = self._call("_command", folder=str(folder), arguments=arguments)
        assert status == 0, output
        return output

    def tool(self, name, **arguments):
        failed, answer = self._call("_tool", name=name, arguments=arguments)
        assert not failed, answer
        return answer

    def _call(self, function, **arguments):
        from bench import lfx_process

        return lfx_process.call(f"{__name__}:{function}", **self._where, **arguments)


@contextmanager
def lfx_for(client):
    server = ("127.0.0.1", int(client.service.apis[0].port))
    with (
        tempfile.TemporaryDirectory() as folder,
        _relay(socket.AF_UNIX, f"{folder}/server", socket.AF_INET, server) as relay,
    ):
        yield Lfx(client, relay)


async def _command(relay, key, folder, arguments):
    from lfx.__main__ import app
    from typer.testing import CliRunner

    with _url_of(relay) as url, chdir(folder):
        line = [*arguments, "--target", url, "--api-key", key]
        done = await asyncio.to_thread(CliRunner().invoke, app, line, env={"COLUMNS": "200"})
    return done.exit_code, f"{done.output}{done.exception or ''}"


async def _tool(relay, key, name, arguments):
    from lfx.mcp import server
    from lfx.mcp.client import LangflowClient
    from mcp.shared.memory import create_connected_server_and_client_session as connected

    with _url_of(relay) as url, mock.patch.dict(os.environ, LANGFLOW_SERVER_URL=url):
        server._set_client(LangflowClient(api_key=key))
        async with connected(server.mcp._mcp_server) as session:
            result = await session.call_tool(name, arguments)
        await server._shared_client.close()
    if result.isError:
        return True, result.content[0].text
    answer = result.structuredContent or json.loads(result.content[0].text)
    return False, answer["result"] if answer.keys() == {"result"} else answer


@contextmanager
def _url_of(relay):
    with _relay(socket.AF_INET, ("127.0.0.1", 0), socket.AF_UNIX, relay) as (host, port):
        yield f"http://{host}:{port}"


@contextmanager
def _relay(family, address, far_family, far_address):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.socket(far_family) as far:
                far.connect(far_address)
                threading.Thread(target=_copy, args=(self.request, far), daemon=True).start()
                _copy(far, self.request)

    class Server(socketserver.ThreadingTCPServer):
        address_family, daemon_threads = family, True

    with Server(address, Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_address
        finally:
            server.shutdown()


def _copy(source, target):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
