"""An MCP server, at an address or started in the sandbox."""

from typing import Annotated, ClassVar, Literal
from urllib.parse import urlsplit

from msgspec import Meta

from flowpen.tools.provider import Access, Provider
from flowpen.tools.tool import Tool

Transport = Literal["auto", "http", "sse"]

_HeaderName = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_-]{1,200}\Z")]
# Flowpen's own key, and what says how a request travels.
_NEVER_PASSED = ("x-api-key", "host", "connection", "upgrade", "te", "transfer-encoding")
_NEVER_PASSED_PREFIXES = ("content-", "accept", "mcp-", "last-event-id")


class McpServer(Provider, kw_only=True):
    url: str = ""
    transport: Transport = "auto"
    protocol: Literal["auto", "handshake", "2026-07-28"] = "auto"
    """Saying which saves each run the request that finds out."""
    headers: dict[str, str] = {}
    """Not secret: members can read settings."""
    pass_headers: Annotated[list[_HeaderName], Meta(max_length=20)] = []
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    timeout_s: Annotated[float, Meta(gt=0, le=3600)] = 300

    libraries: ClassVar = ("flowpen.tools.mcp.connection",)

    def __post_init__(self) -> None:
        if bool(self.url) == bool(self.command):
            raise ValueError("give either `url` or `command`")
        if self.command and (self.headers or self.pass_headers or self.transport != "auto"):
            raise ValueError("`headers`, `pass_headers` and `transport` go with `url`")
        if self.url and (self.args or self.env):
            raise ValueError("`args` and `env` go with `command`")
        if self.url and urlsplit(self.url).scheme not in ("http", "https"):
            raise ValueError("`url` must look like https://example.com/mcp")
        for name, value in self.headers.items():
            if not (name + value).isascii() or not (name + value).isprintable():
                raise ValueError(f"the header '{name}' must be one line of ASCII")
        for name in self.passed_headers():
            if name in _NEVER_PASSED or name.startswith(_NEVER_PASSED_PREFIXES):
                raise ValueError(f"the header '{name}' cannot be passed on")

    def credential_types(self) -> tuple[str, ...]:
        return ("values",) if self.command else super().credential_types()

    def runs_code(self) -> bool:
        return bool(self.command)

    def address(self) -> str:
        """A server of the older SSE kind takes messages at any path that it chooses."""
        url = urlsplit(self.url)
        path = url.path if self.transport == "http" else ""
        return f"{url.scheme}://{url.netloc}{path}" if self.url else ""

    def protected_resource(self) -> str:
        return self.url

    def passed_headers(self) -> tuple[str, ...]:
        return tuple(name.lower() for name in self.pass_headers)

    async def tools(self, access: Access) -> list[Tool]:
        from flowpen.tools.mcp.connection import Connection

        return await Connection(self, access).tools()
