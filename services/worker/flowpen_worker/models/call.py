"""One call to a provider, and what an API must do to serve it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from flowpen.errors import RunError
from flowpen.llm import ChatRequest, Embed, Rerank, Speak, Transcribe
from flowpen_core.providers import Provider
from flowpen_worker.egress import Guard
from flowpen_worker.models.transcript import Transcript

MAX_SILENCE_S = 600
"""The default and the longest wait for a server's next bytes. Reasoning can take minutes."""

Vector = list[float]


@dataclass
class Call:
    provider: Provider
    model: str
    guard: Guard
    retries: int = 2
    timeout_s: float = MAX_SILENCE_S
    token_limit: int = 0
    """For the answer, in place of the request's own, if not 0."""
    rejected: frozenset[str] = frozenset()
    """The forms of request that the server has turned down. See `errors.rejected_form`."""
    left_out: frozenset[str] = frozenset()
    """The request's options that were not sent, since the model does not take them."""

    input_tokens: int = 0
    output_tokens: int = 0
    """Both are as the server reports them, which it may not do."""
    taken: int = 0
    """The attempts that the server did not turn down, and so may charge for."""
    written: int = 0
    """The bytes of text, thoughts and arguments that have come."""


class Api:
    """One maker's API. It holds nothing of any provider: the transport adds address and key."""

    texts_a_batch: ClassVar[int] = 32

    async def chat(self, call: Call, request: ChatRequest, transcript: Transcript) -> None:
        raise NotImplementedError

    async def embed(self, call: Call, request: Embed) -> Sequence[Vector]:
        raise _lacks(call, "embeddings")

    async def rerank(self, call: Call, request: Rerank) -> list[float]:
        raise _lacks(call, "reranking")

    async def transcribe(self, call: Call, request: Transcribe) -> str:
        raise _lacks(call, "speech to text")

    async def speak(self, call: Call, request: Speak) -> bytes:
        raise _lacks(call, "text to speech")


def _lacks(call: Call, what: str) -> RunError:
    name, kind = call.provider.name, call.provider.kind
    return RunError(
        f"The provider '{name}' is of the kind {kind}, which has no {what}.", code="model_error"
    )
