"""MCP servers. The SDK takes a second to load, so only the first request for one imports it."""

import asyncio
from importlib import import_module
from typing import Any

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

_loaded: dict[str, Any] = {}


class McpAnswer(Response):
    """A route's answer, by the `server` of the module that is named."""

    def __init__(self, module: str) -> None:
        super().__init__()
        self._module = module

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        server = (await _load(self._module)).server
        await (await _load("flowpen_api.mcp.transport")).serve(server, scope, receive, send)


async def _load(name: str) -> Any:
    if name not in _loaded:
        _loaded[name] = await asyncio.to_thread(import_module, name)
    return _loaded[name]
