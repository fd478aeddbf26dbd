"""Serves one run from outside its sandbox. It adds credentials, and evaluates nothing."""

from collections.abc import Callable
from typing import Any

from flowpen.events import Token
from flowpen.host import ChatMessage, HistoryRequest, Notice, Outcome, Request
from flowpen.llm import ModelRequest
from flowpen.tools.grants import Fetch
from flowpen_core.run import Result
from flowpen_worker.assignment import Assignment
from flowpen_worker.fetching import Fetcher
from flowpen_worker.models.access import ModelAccess
from flowpen_worker.models.client import ModelClient


class Broker:
    def __init__(self, run: Assignment, models: ModelClient, fetcher: Fetcher) -> None:
        self._run = run
        self._models = ModelAccess(models, run.tenant, run.model_guard, run.traceparent)
        self._fetcher = fetcher
        self._reply: list[str] = []

    def notify(self, notice: Notice) -> None:
        if isinstance(notice, Token):
            if notice.text:
                self._reply.append(notice.text)
                self._run.emit(notice)
        elif isinstance(notice, ChatMessage):
            self._run.conversation.add(notice)
        else:
            self._run.emit(notice)

    async def call(self, request: Request, on_part: Callable[[Any], None]) -> Any:
        run = self._run
        if isinstance(request, ModelRequest):
            return await self._models.serve(request, on_part)
        match request:
            case HistoryRequest():
                return [each.as_record() for each in await run.conversation.history(request)]
            case Fetch():
                return await self._fetcher.fetch(run, request, on_part)
        return await run.stores.serve(run, request)

    def result(self, outcome: Outcome) -> Result:
        return Result("".join(self._reply), outcome.outputs, outcome.error, self._models.usage)
