"""The official MCP client, on each transport, with a tenant's key."""

from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from tests.support.service import PATIENCE_S

TRANSPORTS = ("newest", "handshake", "sse")


class InTurn(httpx2.AsyncHTTPTransport):
    """Sends each request for the service, by any name, to its next API, as a balancer would."""

    def __init__(self, service):
        super().__init__()
        self._ports, self._sent = [int(api.port) for api in service.apis], 0

    async def handle_async_request(self, request):
        if request.url.host != "127.0.0.1" or request.url.port in self._ports:
            self._sent += 1
            port = self._ports[self._sent % len(self._ports)]
            api = request.url.copy_with(scheme="http", host="127.0.0.1", port=port)
            parts = {"headers": request.headers, "extensions": request.extensions}
            request = httpx2.Request(request.method, api, stream=request.stream, **parts)
        return await super().handle_async_request(request)


@asynccontextmanager
async def connected(caller, transport="newest", path="/mcp"):
    def http(**ignored):
        bearer = {"Authorization": f"Bearer {caller.key}"}
        return httpx2.AsyncClient(
            headers=bearer, timeout=PATIENCE_S, transport=InTurn(caller.service), trust_env=False
        )

    base = f"{caller.service.address}/api/v1{path}"
    async with http() as client:
        if transport == "sse":
            link = sse_client(f"{base}/sse", httpx_client_factory=http)
        else:
            link = streamable_http_client(f"{base}/streamable", http_client=client)
        async with Client(link, mode="auto" if transport == "newest" else "legacy") as session:
            yield session
