"""Serves one run from outside its sandbox. It adds credentials, and evaluates nothing."""

from collections.abc import Callable
from typing import Any

from flowpen.errors import RunError
from flowpen.events import Token
from flowpen.host import ChatMessage, HistoryRequest, Notice, Outcome, Request
from flowpen.llm import Answer, ChatRequest
from flowpen.tools.grants import Fetch
from flowpen_core.monitoring import tracing
from flowpen_core.providers import describe
from flowpen_core.run import Result, Usage
from flowpen_worker.assignment import Assignment
from flowpen_worker.fetching import Fetcher
from flowpen_worker.models import ModelClient

_MODEL_NAME_SHOWN = 100


class Broker:
    def __init__(self, run: Assignment, models: ModelClient, fetcher: Fetcher) -> None:
        self._run = run
        self._models = models
        self._fetcher = fetcher
        self._reply: list[str] = []
        self._usage = Usage()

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
        match request:
            case ChatRequest():
                async with self._models.turns.of(run.tenant.id):
                    return await self._chat(request, on_part)
            case HistoryRequest():
                return [each.as_record() for each in await run.conversation.history(request)]
            case Fetch():
                return await self._fetcher.fetch(run, request, on_part)
        return await run.stores.serve(run, request)

    def result(self, outcome: Outcome) -> Result:
        return Result("".join(self._reply), outcome.outputs, outcome.error, self._usage)

    async def _chat(self, request: ChatRequest, on_text: Callable[[str], None]) -> Answer:
        chosen = self._run.tenant.choose_model(request.model)
        if chosen is None:
            raise RunError(f"no provider serves {describe(request.model)}", code="missing_model")
        provider, model = chosen
        about: tracing.Attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": model[:_MODEL_NAME_SHOWN],
        }
        with tracing.span("chat", "client", self._run.traceparent, about) as span:
            completion = await self._models.chat(
                base_url=provider.base_url,
                api_key=provider.api_key,
                model=model,
                request=request,
                guard=self._run.model_guard,
                on_text=on_text,
            )
            read, wrote = completion.input_tokens, completion.output_tokens
            span.set({"gen_ai.usage.input_tokens": read, "gen_ai.usage.output_tokens": wrote})
        self._usage.add(read, wrote)
        return Answer(
            completion.finish_reason, completion.calls, input_tokens=read, output_tokens=wrote
        )
