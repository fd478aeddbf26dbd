"""One message of a client that shakes hands, as all did before the protocol of 2026-07-28.

Such a client has a session, which here is only a name: for the requests that it may cancel and, on
the older transport, for its stream. Both are reached by mail, so any API can take any message.
"""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import anyio
import mcp_types as types
import msgspec
from mcp.server.connection import Connection
from mcp.server.lowlevel import Server
from mcp.server.runner import modern_error_data, serve_one
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.jsonrpc_dispatcher import progress_token_from_params
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext
from starlette.requests import Request

from flowpen_core.bus.mail import Inbox, Mail

Write = Callable[[bytes], Awaitable[object]]

_EVERY_CALL = b""
_TRANSPORT = TransportContext(kind="streamable-http", can_send_request=False)


class Message(msgspec.Struct):
    jsonrpc: str
    id: int | str | msgspec.UnsetType = msgspec.UNSET
    method: str = ""
    params: dict[str, Any] | None = None

    @property
    def is_request(self) -> bool:
        return bool(self.method) and self.id is not msgspec.UNSET


@dataclass(frozen=True)
class Session:
    request: Request
    id: str

    @property
    def mail(self) -> Mail:
        mail: Mail = self.request.app.state.core.mail
        return mail

    def address(self, of: str) -> str:
        """Another key that names the same session reaches nothing of this one's."""
        caller = self.request.user
        whole = msgspec.json.encode([caller.tenant.id, caller.key_id, self.id, of])
        return hashlib.sha256(whole).hexdigest()

    async def hear(self, notice: Message) -> None:
        if notice.method == "notifications/cancelled" and self.id:
            which = msgspec.json.encode((notice.params or {}).get("requestId"))
            await self.mail.send(self.address("calls"), which)

    async def end(self) -> None:
        await self.mail.send(self.address("calls"), _EVERY_CALL)

    async def answer(
        self, server: Server[Any], message: Message, version: str, write: Write
    ) -> bytes | None:
        """Notifications are written as they come. A request that was cancelled has no answer."""
        answering = self._answer(server, message, version, write)
        if message.method != "tools/call" or not self.id:
            return await answering
        async with self.mail.inbox(self.address("calls")) as cancels:
            work = asyncio.ensure_future(answering)
            watch = asyncio.ensure_future(_cancel_when_told(work, message, cancels))
            try:
                await asyncio.wait([work])
            finally:
                work.cancel()
                watch.cancel()
        return None if work.cancelled() else work.result()

    async def _answer(
        self, server: Server[Any], message: Message, version: str, write: Write
    ) -> bytes:
        assert message.id is not msgspec.UNSET
        metadata = ServerMessageMetadata(request_context=self.request)
        channel = _Channel(message.id, metadata, progress_token_from_params(message.params), write)
        connection = Connection.from_envelope(version, None, None)
        try:
            result = await serve_one(
                server,
                channel,
                message.method,
                message.params,
                connection=connection,
                lifespan_state=None,
            )
        except Exception as error:
            return failure(message.id, modern_error_data(error))
        return _encoded(id=message.id, result=result)


async def _cancel_when_told(work: asyncio.Future[bytes], message: Message, cancels: Inbox) -> None:
    while await cancels.get() not in (_EVERY_CALL, msgspec.json.encode(message.id)):
        pass
    work.cancel()


@dataclass
class _Channel:
    """The SDK's `DispatchContext`, for one request."""

    request_id: int | str
    message_metadata: ServerMessageMetadata
    progress_token: int | str | None
    write: Write
    transport: TransportContext = _TRANSPORT
    cancel_requested: anyio.Event = field(default_factory=anyio.Event)
    can_send_request: bool = False

    async def send_raw_request(self, method: str, params: Any, opts: Any = None) -> dict[str, Any]:
        raise NoBackChannelError(method)

    async def notify(self, method: str, params: Mapping[str, Any] | None, opts: Any = None) -> None:
        await self.write(_encoded(method=method, params=params or {}))

    async def progress(
        self, progress: float, total: float | None = None, message: str | None = None
    ) -> None:
        if self.progress_token is not None:
            params = types.ProgressNotificationParams(
                progress_token=self.progress_token, progress=progress, total=total, message=message
            )
            await self.notify("notifications/progress", _dumped(params))


def failure(request_id: int | str | None, error: types.ErrorData) -> bytes:
    return _encoded(id=request_id, error=_dumped(error))


def _dumped(model: types.ErrorData | types.ProgressNotificationParams) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def _encoded(**fields: Any) -> bytes:
    return msgspec.json.encode({"jsonrpc": "2.0", **fields})
