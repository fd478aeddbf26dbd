"""The ways to a server: HTTP through the broker, or the pipes of a process in the sandbox."""

import asyncio
import os
import re
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.shared._per_request_error import PerRequestError

from flowpen.errors import RunError
from flowpen.host import Notice, Request
from flowpen.tools import web
from flowpen.tools.grants import Fetch
from flowpen.tools.provider import Access
from flowpen.tools.providers.mcp import McpServer

_VERSION = "mcp-protocol-version"
_LAST_WORDS_BYTES = 1_500
# What any program in the sandbox needs to find its libraries and folders.
_BASIC_ENVIRONMENT = ("PYTHONPATH", "LD_LIBRARY_PATH", "SSL_CERT_FILE", "TMPDIR", "LANG")


class Failed(PerRequestError):
    """The SDK hands this to the one who made the request, and keeps the session."""

    def __init__(self, error: RunError) -> None:
        self.error = error


@dataclass
class Web:
    server: McpServer
    access: Access
    refusal: int = 0
    """The last status that said no, which the SDK does not report."""
    _session: str = ""

    @asynccontextmanager
    async def streamable(self) -> AsyncIterator[Any]:
        async with (
            self._client(self._note_session) as http,
            # The broker limits an answer's size, and ends the session.
            streamable_http_client(
                self.server.url, http_client=http, terminate_on_close=False, max_sse_event_size=None
            ) as streams,
        ):
            yield streams

    @asynccontextmanager
    async def sse(self) -> AsyncIterator[Any]:
        async with sse_client(
            self.server.url,
            httpx_client_factory=lambda *_, **__: self._client(self._require_success),
            max_sse_event_size=None,
        ) as streams:
            yield streams

    def notify(self, notice: Notice) -> None:
        self.access.context.host.notify(notice)

    async def call(self, request: Request, on_part: Callable[[Any], None]) -> Any:
        try:
            return await self.access.context.host.call(request, on_part)
        except RunError as error:
            raise Failed(error) from None

    def _client(self, inspect: Callable[[httpx2.Response], Any]) -> httpx2.AsyncClient:
        http = web.client(
            self, self.access.key, timeout=None, event_hooks={"response": [self._admit, inspect]}
        )
        http.headers.update(self.server.headers)
        return http

    async def _admit(self, response: httpx2.Response) -> None:
        status = response.status_code
        if response.request.method == "POST":
            self.refusal = status if response.is_error else 0
        if status in (401, 403):
            message = f"{response.url.host} answered {status}: it needs a valid credential"
            raise Failed(RunError(message, code="tool_auth"))
        if status == 429:
            message = f"{response.url.host} answered 429: too many requests"
            raise Failed(RunError(message, code="rate_limited"))

    async def _require_success(self, response: httpx2.Response) -> None:
        if response.is_error:
            self.refusal = response.status_code
            message = f"{response.url.host} answered {response.status_code}"
            raise Failed(RunError(message, code="tool_failed"))

    async def _note_session(self, response: httpx2.Response) -> None:
        """Leaves the goodbye with the broker, which outlives a run that is cancelled or dies."""
        sent = response.request.headers
        if (session := sent.get(MCP_SESSION_ID, "")) not in ("", self._session):
            self._session = session
            named = {name: sent[name] for name in (MCP_SESSION_ID, _VERSION) if name in sent}
            headers = list((self.server.headers | named).items())
            url, key = str(response.url), self.access.key
            await self.call(Fetch("DELETE", url, headers, grant=key, at_end=True), lambda _: None)


@dataclass
class Process:
    server: McpServer
    access: Access
    _said: bytes = b""

    @property
    def last_words(self) -> str:
        return self._said.decode(errors="replace").strip()

    @asynccontextmanager
    async def stdio(self) -> AsyncIterator[Any]:
        parameters = self._parameters()
        loop, (reading, writing) = asyncio.get_running_loop(), os.pipe()
        os.set_blocking(reading, False)
        with os.fdopen(reading, "rb", 0), os.fdopen(writing, "w") as errors:
            loop.add_reader(reading, self._listen, reading)
            try:
                async with stdio_client(parameters, errors) as streams:
                    yield streams
            finally:
                self._listen(reading)
                loop.remove_reader(reading)

    def _listen(self, descriptor: int) -> None:
        with suppress(BlockingIOError):
            self._said = (self._said + os.read(descriptor, 65_536))[-_LAST_WORDS_BYTES:]

    def _parameters(self) -> StdioServerParameters:
        basic = {name: os.environ[name] for name in _BASIC_ENVIRONMENT if name in os.environ}
        secret = {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in self.access.grant.values.items()
        }
        command, *args = installed_form([self.server.command, *self.server.args])
        environment = basic | self.server.env | secret
        if not shutil.which(command, path=environment.get("PATH")):
            message = (
                f"the sandbox has no program '{command}'; an admin can add its Python package to "
                "`programs` with PUT /api/v1/packages"
            )
            raise RunError(message, code="missing_package")
        return StdioServerParameters(command=command, args=args, env=environment)


def installed_form(line: list[str]) -> list[str]:
    """`uvx name` would install on every run, so it stands for the tenant's program `name`."""
    match line:
        case ["uvx", "--from", _, name, *args] | ["uvx", name, *args] if not name.startswith("-"):
            return [re.split(r"[@=<>~\[]", name)[0], *args]
        case ["uvx", *_]:
            message = "`uvx` takes no option here but --from: name the installed program instead"
            raise RunError(message, code="invalid_value")
    return line
