"""Makes calls to providers, and tries again where that can help."""

import asyncio
import random
import resource
from collections.abc import Awaitable, Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Self, TypeVar

from msgspec.structs import replace

from flowpen.llm import Answer, ChatRequest, Embed, Rerank, Speak, Transcribe
from flowpen_core.provider_kinds import KINDS, ApiName
from flowpen_core.turns import Turns
from flowpen_worker.models.call import Api, Call, Vector
from flowpen_worker.models.errors import ModelFailure, failure_of, rejected_form
from flowpen_worker.models.transcript import Transcript

if TYPE_CHECKING:
    from flowpen_core.store.loans import Loans
    from flowpen_worker.models.transport import Transport

T = TypeVar("T")

MAX_CALLS_A_TENANT = 1_000
"""At once. Each holds a descriptor, so further ones wait."""
MAX_RETRIES = 5
FIRST_WAIT_S = 0.5
"""The wait before a retry, doubled each time, unless the server names one."""
MAX_RETRY_AFTER_S = 60
"""When a server asks for a longer wait, the call fails at once."""


class ModelClient:
    """One per worker. It holds many streams at once, and raises `RunError`, never with a key."""

    def __init__(self) -> None:
        self.loans: Loans | None = None
        """Set by the worker. `flowpen run` has none."""
        self._transport: Transport | None = None
        self._apis: dict[ApiName, Api] = {}
        self._loading = asyncio.Lock()
        descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.turns = Turns(min(MAX_CALLS_A_TENANT, descriptors // 4))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if transport := self._transport:
            self._transport, self._apis = None, {}
            await transport.close_connections()

    async def chat(
        self, call: Call, request: ChatRequest, on_text: Callable[[str], None]
    ) -> Answer:
        api, transport = await self._api_of(call)

        async def attempt() -> Answer:
            transcript = Transcript(on_text)
            try:
                async with transport.attempt(call, streams=True) as made:
                    made.first_offers_tools = bool(request.tools) and not request.called()
                    try:
                        await api.chat(call, request, transcript)
                    except Exception as error:
                        failure = failure_of(error, made.answered)
                        # Once the finish reason is in, only the token counts can be lost.
                        if not (failure.is_of_network and transcript.finish_reason):
                            raise failure from None
                    return transcript.answer(request.messages, made.ended)
            except ModelFailure as failure:
                failure.is_final = transcript.has_spoken
                raise
            finally:
                call.written += transcript.written
                call.input_tokens += transcript.input_tokens
                call.output_tokens += transcript.output_tokens

        return replace(await _persist(call, attempt), left_out=sorted(call.left_out))

    async def embed(self, call: Call, request: Embed) -> list[Vector]:
        api, _ = await self._api_of(call)
        vectors: list[Vector] = []
        for start in range(0, len(request.texts), api.texts_a_batch):
            batch = replace(request, texts=request.texts[start : start + api.texts_a_batch])
            vectors += await self._whole(call, partial(api.embed, call, batch))
            if len(vectors) != start + len(batch.texts) or not _are_alike(vectors):
                failure = ModelFailure("did not send one vector of the same size for each text.")
                raise failure.for_users(call.provider)
        return vectors

    async def rerank(self, call: Call, request: Rerank) -> list[float]:
        api, _ = await self._api_of(call)
        return (
            await self._whole(call, partial(api.rerank, call, request)) if request.documents else []
        )

    async def transcribe(self, call: Call, request: Transcribe) -> str:
        api, _ = await self._api_of(call)
        return await self._whole(call, partial(api.transcribe, call, request))

    async def speak(self, call: Call, request: Speak) -> bytes:
        api, _ = await self._api_of(call)
        return await self._whole(call, partial(api.speak, call, request))

    async def _whole(self, call: Call, ask: Callable[[], Awaitable[T]]) -> T:
        _, transport = await self._api_of(call)

        async def attempt() -> T:
            async with transport.attempt(call, streams=False) as made:
                try:
                    return await ask()
                except Exception as error:
                    raise failure_of(error, made.answered) from None

        return await _persist(call, attempt)

    async def _api_of(self, call: Call) -> tuple[Api, "Transport"]:
        """An SDK takes up to a second to import, so that waits for its first call, in a thread."""
        name = KINDS[call.provider.kind].api
        if name not in self._apis:
            async with self._loading:
                if name not in self._apis:
                    module = await asyncio.to_thread(import_module, f"{__package__}.{name}_api")
                    from flowpen_worker.models.transport import Transport

                    self._transport = self._transport or Transport()
                    self._apis[name] = await asyncio.to_thread(module.open_api, self._transport)
        assert self._transport
        return self._apis[name], self._transport


def _are_alike(vectors: list[Vector]) -> bool:
    return len({*map(len, vectors)}) == 1 and bool(vectors[0])


async def _persist(call: Call, attempt: Callable[[], Awaitable[T]]) -> T:
    retried = 0
    while True:
        try:
            return await attempt()
        except ModelFailure as failure:
            if not failure.is_final and (form := rejected_form(failure, call.rejected)):
                call.rejected |= {form}
                continue
            wait_s = None if failure.is_final else _wait_before_retry(failure, retried)
            if wait_s is None or retried >= min(call.retries, MAX_RETRIES):
                raise failure.for_users(call.provider) from None
        retried += 1
        await asyncio.sleep(wait_s)


def _wait_before_retry(failure: ModelFailure, retried: int) -> float | None:
    if not failure.retry:
        return None
    if failure.retry_after_s is None:
        return FIRST_WAIT_S * 2.0**retried * random.uniform(0.75, 1)
    return failure.retry_after_s if failure.retry_after_s <= MAX_RETRY_AFTER_S else None
