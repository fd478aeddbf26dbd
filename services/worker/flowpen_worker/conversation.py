"""A run's view of chat history. What it says is kept here, and stored when the run ends."""

from collections.abc import Awaitable, Callable
from typing import Any

from flowpen.host import ChatMessage, HistoryRequest
from flowpen_core.ids import now

LoadHistory = Callable[[HistoryRequest], Awaitable[list[ChatMessage]]]


class Conversation:
    def __init__(self, load: LoadHistory | None = None, new_session: str | None = None) -> None:
        self.said: list[ChatMessage] = []
        self.state: dict[str, Any] = {}
        """As the run finds it."""
        self.changed_state: dict[str, Any] = {}
        self._load = load
        self._new_session = new_session

    def add(self, message: ChatMessage) -> None:
        message.timestamp = f"{now():%Y-%m-%d %H:%M:%S} UTC"
        self.said.append(message)

    async def history(self, request: HistoryRequest) -> list[ChatMessage]:
        own = list(filter(request.matches, self.said)) if request.include_this_run else []
        has_past = request.session_id != self._new_session
        earlier = await self._load(request) if self._load and has_past else []
        return (earlier + own)[-request.limit :] if request.limit else []
