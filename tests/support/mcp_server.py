"""Servers on the official MCP SDK: over HTTP in a thread, or over stdio as a script."""

import asyncio
import json
import secrets
import socket
import threading
import time
from dataclasses import dataclass

import uvicorn
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.auth import OAuthToken
from mcp_types import (
    AudioContent,
    BlobResourceContents,
    EmbeddedResource,
    ImageContent,
    ResourceLink,
    TextContent,
    TextResourceContents,
)
from pydantic import BaseModel
from starlette.responses import JSONResponse

from tests.support.service import PATIENCE_S

# Logging is deprecated in the newest revision, and servers still use it.
OLD_FEATURES = "ignore::mcp.MCPDeprecationWarning"

STDIO_SERVER = """
import os, sys
from mcp.server.mcpserver import MCPServer

server = MCPServer("local")

@server.tool()
def whoami() -> dict[str, object]:
    return {"pid": os.getpid(), "env": dict(os.environ)}

@server.tool()
def crash() -> str:
    print("out of ink", file=sys.stderr, flush=True)
    os._exit(1)

server.run()
"""


class Point(BaseModel):
    x: int
    y: int


@dataclass
class Seen:
    verb: str
    path: str
    headers: dict
    method: str | None


class Issuer:
    """Its refresh tokens work once. The SDK's routes check the client and PKCE."""

    def __init__(self):
        self.life_s = 3600
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued = []

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code, asked = secrets.token_hex(), params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code,
            scopes=params.scopes or [],
            expires_at=time.time() + 600,
            client_id=client.client_id,
            **asked,
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(self.codes.pop(authorization_code.code))

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        return self._issue(self.refresh.pop(refresh_token.token))

    async def load_access_token(self, token):
        return self.access.get(token)

    def _issue(self, grant):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        facts = grant.model_dump(include={"client_id", "scopes", "resource"})
        self.access[access] = AccessToken(token=access, **facts)
        self.refresh[refresh] = RefreshToken(token=refresh, **facts)
        self.issued.append(access)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=self.life_s)


class McpServer:
    """Streamable HTTP at /mcp, and SSE at /old/sse or /old/events with messages at /messages/."""

    def __init__(self, *, oauth=False):
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._socket.getsockname()[1]}"
        self.origin = f"http://{self.address}"
        self.url = f"{self.origin}/mcp"
        self.reset()
        self.issuer = Issuer() if oauth else None
        auth = oauth and AuthSettings(
            issuer_url=self.origin,
            resource_server_url=self.url,
            validate_token_resource=True,
            required_scopes=["read"],
            client_registration_options=ClientRegistrationOptions(enabled=True),
        )
        server = MCPServer(auth=auth or None, auth_server_provider=self.issuer, log_level=None)
        self._add_tools(server)
        self._streamable, self._sse = (
            server.streamable_http_app(),
            server.sse_app(sse_path="/old/sse"),
        )

    def __enter__(self):
        options = {"log_config": None, "interface": "asgi3", "ws": "none", "loop": "asyncio"}
        self._uvicorn = uvicorn.Server(uvicorn.Config(self, timeout_graceful_shutdown=1, **options))
        self._thread = threading.Thread(target=self._uvicorn.run, args=([self._socket],))
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._uvicorn.should_exit = True
        self._thread.join(PATIENCE_S)

    def reset(self):
        self.seen = []
        self.cancelled, self.ended = threading.Event(), threading.Event()
        self.token = None
        self.handshake_only = self.forgets_session = False

    @property
    def methods(self):
        return [each.method for each in self.seen if each.method]

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._streamable(scope, receive, send)
        unread = [await receive()]
        while unread[-1].get("more_body"):
            unread.append(await receive())

        async def again():
            return unread.pop(0) if unread else await receive()

        body = b"".join(each.get("body", b"") for each in unread)
        method = json.loads(body).get("method") if body.startswith(b"{") else None
        headers = {name.decode(): value.decode() for name, value in scope["headers"]}
        self.seen.append(seen := Seen(scope["method"], scope["path"], headers, method))
        scope["path"] = seen.path.replace("/old/events", "/old/sse")
        await self._app_for(seen)(scope, again, send)
        if seen.verb == "DELETE":
            self.ended.set()
        return None

    def _app_for(self, seen):
        if self.token and seen.headers.get("authorization") != f"Bearer {self.token}":
            return JSONResponse({}, 401)
        if self.handshake_only and seen.method == "server/discover":
            return JSONResponse({}, 400)
        if self.forgets_session and seen.method == "tools/call":
            self.forgets_session = False
            return JSONResponse({}, 404)
        return self._sse if seen.path.startswith(("/old/", "/messages")) else self._streamable

    def _add_tools(self, server):
        @server.tool()
        def add(a: int, b: int = 0) -> int:
            """Adds two numbers."""
            return a + b

        @server.tool()
        def point() -> Point:
            return Point(x=1, y=2)

        @server.tool()
        def fail() -> str:
            raise ToolError("the shelf is empty")

        @server.tool()
        def header(name: str, context: Context) -> str:
            return context.request_context.request.headers.get(name, "nothing")

        @server.tool(structured_output=False)
        def everything():
            blob = BlobResourceContents(
                uri="file:///a%20b.pdf", mime_type="application/pdf", blob="cGRm"
            )
            return [
                TextContent(text="你好"),
                ImageContent(data="cG5n", mime_type="image/png"),
                AudioContent(data="bXAz", mime_type="audio/mpeg"),
                ResourceLink(uri="https://example.com/a", name="A"),
                EmbeddedResource(resource=TextResourceContents(uri="note://1", text="a note")),
                EmbeddedResource(resource=blob),
            ]

        @server.tool()
        async def wait(context: Context) -> str:
            cancelled = self.cancelled
            await context.info("starting")
            await context.report_progress(1, 2, "halfway")
            try:
                return await asyncio.Future()
            finally:
                cancelled.set()
