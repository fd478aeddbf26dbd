"""Serves one run from outside its sandbox. It adds credentials, and evaluates nothing."""

from collections.abc import Callable
from typing import Any

import msgspec

from flowpen.errors import Problem
from flowpen.events import Token
from flowpen.host import ChatMessage, Frozen, HistoryRequest, Notice, Outcome, Request
from flowpen.knowledge.requests import Search
from flowpen.llm import ChatRequest, ModelRequest
from flowpen.tools.grants import Fetch
from flowpen_core.run import Result
from flowpen_worker.assignment import Assignment
from flowpen_worker.fetching import Fetcher
from flowpen_worker.models.access import ModelAccess
from flowpen_worker.models.client import ModelClient
from flowpen_worker.models.options import token_limit

MAX_STATE_MB = 4


class Broker:
    def __init__(self, run: Assignment, models: ModelClient, fetcher: Fetcher) -> None:
        self._run = run
        self._models = ModelAccess(models, run.tenant, run.model_guard, run.traceparent)
        self._fetcher = fetcher
        self._reply: list[str] = []
        self._is_last_cut = self._has_caller_cut = False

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
        if isinstance(request, ChatRequest):
            sent = run.conversation.instructed(request)
            answer = await self._models.chat(sent, on_part)
            self._is_last_cut = answer.finish_reason == "length"
            # An author may cut a step short on purpose, as when one word of it is enough.
            if self._is_last_cut and token_limit(sent.options) != token_limit(request.options):
                self._has_caller_cut = True
            return answer
        if isinstance(request, ModelRequest):
            return await self._models.serve(request)
        match request:
            case HistoryRequest():
                return [each.as_record() for each in await run.conversation.history(request)]
            case Search():
                return await run.stores.search(run, self._models, request)
            case Fetch():
                return await self._fetcher.fetch(run, request, on_part)
            case Frozen() if request.result and self._has_caller_cut:
                return ""  # A later run would give it as a whole answer.
        return await run.stores.serve(run, request)

    def result(self, outcome: Outcome) -> Result:
        """Also leaves the changed state and any snapshot with the assignment."""
        run, text = self._run, "".join(self._reply)
        if problem := outcome.error or _too_much_kept(outcome):
            return Result(text, error=problem, usage=self._models.usage)
        declared = {spec.name for spec in run.prepared.flow.state}
        run.conversation.changed_state |= {k: v for k, v in outcome.state.items() if k in declared}
        # Code could claim a pause, and so run again without end.
        pause = outcome.pause if outcome.pause and run.prepared.flow.graph.can_pause() else None
        run.snapshot = outcome.snapshot
        truncated = self._is_last_cut or self._has_caller_cut
        return Result(text, outcome.outputs, None, self._models.usage, pause, truncated)


def _too_much_kept(outcome: Outcome) -> Problem | None:
    for name, value in outcome.state.items():
        if len(msgspec.json.encode(value)) > MAX_STATE_MB * 2**20:
            message = f"the conversation's '{name[:200]}' is larger than {MAX_STATE_MB} MB"
            return Problem("output_limit", message)
    return None
