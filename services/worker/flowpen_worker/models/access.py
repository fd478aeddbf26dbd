"""A tenant's way to its models, for a run or for the worker's own work on its behalf."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import msgspec

from flowpen.errors import RunError
from flowpen.llm import (
    TOO_LONG,
    Answer,
    ChatRequest,
    Embed,
    ModelRequest,
    Rerank,
    Speak,
    Transcribe,
)
from flowpen_core.monitoring import tracing
from flowpen_core.providers import describe
from flowpen_core.run import Usage
from flowpen_core.tenant import Tenant
from flowpen_worker.egress import Guard, guard_for
from flowpen_worker.models.budget import within_budget
from flowpen_worker.models.call import MAX_SILENCE_S, Call, Vector
from flowpen_worker.models.client import ModelClient

MAX_PARTS = 5_000
"""Messages, calls and images in one request."""
MAX_VALUES = 100_000
"""In one request's schemas, options and earlier arguments."""
_MODEL_NAME_SHOWN = 100
_GRACE_S = 60


@dataclass
class ModelAccess:
    client: ModelClient
    tenant: Tenant
    guard: Guard
    traceparent: str = ""
    usage: Usage = field(default_factory=Usage)
    """Of all its calls so far."""

    async def serve(self, request: Embed | Rerank | Transcribe | Speak) -> Any:
        match request:
            case Embed():
                return await self.embed(request)
            case Rerank():
                return await self.rerank(request)
            case Transcribe():
                async with self._call("transcribe", request) as call:
                    return await self.client.transcribe(call, request)
            case Speak():
                async with self._call("speak", request) as call:
                    return await self.client.speak(call, request)

    async def chat(self, request: ChatRequest, on_text: Callable[[str], None]) -> Answer:
        _check(request)
        async with self._call("chat", request) as call:
            call.retries = request.retries
            call.timeout_s = min(request.timeout_s or MAX_SILENCE_S, MAX_SILENCE_S)
            return await self.client.chat(call, request, on_text)

    async def embed(self, request: Embed) -> list[Vector]:
        async with self._call("embeddings", request) as call:
            return await self.client.embed(call, request)

    async def rerank(self, request: Rerank) -> list[float]:
        async with self._call("rerank", request) as call:
            return await self.client.rerank(call, request)

    @asynccontextmanager
    async def _call(self, operation: str, request: ModelRequest) -> AsyncIterator[Call]:
        call = self._chosen(request)
        about: tracing.Attributes = {
            "gen_ai.operation.name": operation,
            "gen_ai.request.model": call.model[:_MODEL_NAME_SHOWN],
        }
        async with self.client.turns.of(self.tenant.id), self._budget(call, request):
            with tracing.span(operation, "client", self.traceparent, about) as span:
                try:
                    yield call
                finally:
                    read, wrote = call.input_tokens, call.output_tokens
                    span.set(
                        {"gen_ai.usage.input_tokens": read, "gen_ai.usage.output_tokens": wrote}
                    )
                    self.usage.add(read, wrote)

    def _chosen(self, request: ModelRequest) -> Call:
        chosen = self.tenant.choose_model(request.model, for_chat=isinstance(request, ChatRequest))
        if chosen is None:
            raise RunError(f"no provider serves {describe(request.model)}", code="missing_model")
        provider, model = chosen
        if not model:
            message = f"no model is named, and the provider '{provider.name}' has no default_model"
            raise RunError(message, code="missing_model")
        # The operator chose a lent provider's address, and that opens it to nothing else.
        guard = guard_for(provider.base_url, self.tenant.id) if provider.loan else self.guard
        return Call(provider, model, guard)

    def _budget(self, call: Call, request: ModelRequest) -> AbstractAsyncContextManager[None]:
        if not (loan := call.provider.loan):
            return nullcontext()
        assert self.client.loans
        longest_s = self.tenant.quotas.run_timeout_s + _GRACE_S
        return within_budget(self.client.loans, loan, call, request, longest_s)


def _check(request: ChatRequest) -> None:
    """The SDKs walk all of a request in Python, while other tenants' streams wait."""
    turns = request.messages
    if sum(1 + len(turn.calls) + len(turn.images) for turn in turns) > MAX_PARTS:
        raise RunError(
            f"a model takes at most {MAX_PARTS:,} messages, calls and images", code=TOO_LONG
        )
    # Gemini would also read a book or a film, for what a loan counts as one image.
    if not all(image.data and image.is_image for turn in turns for image in turn.images):
        raise RunError("a file for the model is empty, or not an image", code="invalid_value")
    nested = msgspec.json.encode(
        [
            request.tools,
            request.schema,
            request.options,
            [(turn.calls, turn.kept) for turn in turns if turn.calls or turn.kept],
        ]
    )
    if sum(map(nested.count, (b",", b"[", b"{"))) > MAX_VALUES:
        message = f"a request's tools, options and calls may hold at most {MAX_VALUES:,} values"
        raise RunError(message, code="too_large")
