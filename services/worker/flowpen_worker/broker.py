"""Serves one run from outside its sandbox. It adds credentials, and evaluates nothing."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from flowpen.errors import RunError
from flowpen.events import Token
from flowpen.host import ChatMessage, ChatRequest, HistoryRequest, Notice, Outcome, Request
from flowpen_core.monitoring import tracing
from flowpen_core.providers import Provider, choose, describe
from flowpen_core.run import Result, Usage
from flowpen_worker.conversation import Conversation
from flowpen_worker.egress import Guard
from flowpen_worker.models import ModelClient

_MODEL_NAME_SHOWN = 100


class Broker:
    def __init__(
        self,
        *,
        emit: Callable[[Struct], None],
        conversation: Conversation,
        tenant_id: str,
        providers: Sequence[Provider],
        models: ModelClient,
        guard: Guard,
        traceparent: str = "",
    ) -> None:
        self._emit = emit
        self._conversation = conversation
        self._tenant_id = tenant_id
        self._providers = providers
        self._models = models
        self._guard = guard
        self._traceparent = traceparent
        self._reply: list[str] = []
        self._usage = Usage()

    def notify(self, notice: Notice) -> None:
        if isinstance(notice, Token):
            if notice.text:
                self._reply.append(notice.text)
                self._emit(notice)
        elif isinstance(notice, ChatMessage):
            self._conversation.add(notice)
        else:
            self._emit(notice)

    async def call(self, request: Request, on_part: Callable[[Any], None]) -> Any:
        match request:
            case ChatRequest():
                async with self._models.turns.of(self._tenant_id):
                    return await self._chat(request, on_part)
            case HistoryRequest():
                return [each.as_record() for each in await self._conversation.history(request)]

    def result(self, outcome: Outcome) -> Result:
        return Result("".join(self._reply), outcome.outputs, outcome.error, self._usage)

    async def _chat(self, request: ChatRequest, on_text: Callable[[str], None]) -> str | None:
        chosen = choose(self._providers, request.model)
        if chosen is None:
            raise RunError(f"no provider serves {describe(request.model)}", code="missing_model")
        provider, model = chosen
        about: tracing.Attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": model[:_MODEL_NAME_SHOWN],
        }
        with tracing.span("chat", "client", self._traceparent, about) as span:
            completion = await self._models.chat(
                base_url=provider.base_url,
                api_key=provider.api_key,
                model=model,
                request=request,
                guard=self._guard,
                on_text=on_text,
            )
            span.set(
                {
                    "gen_ai.usage.input_tokens": completion.input_tokens,
                    "gen_ai.usage.output_tokens": completion.output_tokens,
                }
            )
        self._usage.add(completion.input_tokens, completion.output_tokens)
        return completion.finish_reason
