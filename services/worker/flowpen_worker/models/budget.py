"""Keeps a call to a lent provider within the terms of its loan."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from flowpen.errors import RunError, Unavailable
from flowpen.llm import ChatRequest, Embed, ModelRequest, Rerank, Speak, Transcribe
from flowpen_core.chores import patiently
from flowpen_core.providers import Loan
from flowpen_core.turns import Turns
from flowpen_worker.models.call import Call
from flowpen_worker.models.options import checked_options, refuse, take_token_limit

if TYPE_CHECKING:
    from flowpen_core.store.loans import Hold, Loans

logger = logging.getLogger("flowpen.worker")

LOOK_AGAIN_S = 0.1
"""While other calls hold the rest of the budget."""
_PATIENCE_S = 10
_BYTES_A_TOKEN = 3
_AUDIO_BYTES_A_TOKEN = 500
_IMAGE_TOKENS = 1_500

# Others can multiply a call's price, or reach what the operator's account holds.
_OPTIONS = frozenset(
    {
        "max_tokens",
        "max_completion_tokens",
        "temperature",
        "top_p",
        "top_k",
        "min_p",
        "seed",
        "stop",
    }
    | {"frequency_penalty", "presence_penalty", "repetition_penalty", "response_format"}
    | {"tool_choice", "parallel_tool_calls", "reasoning_effort", "thinking", "thinking_config"}
)
# Of the calls that wait for one budget, only the first asks the database.
_QUEUES = Turns()


@asynccontextmanager
async def within_budget(
    loans: "Loans", loan: Loan, call: Call, request: ModelRequest, for_s: float
) -> AsyncIterator[None]:
    """Sets the call's `token_limit`. However the call ends, what it cost is counted."""
    read = _size_of(request)
    longest = _longest_answer(call, loan, request) if isinstance(request, ChatRequest) else 0
    asking: asyncio.Task[Hold | None] | None = None
    is_whole = False
    try:
        async with _QUEUES.of(loan.id):
            while True:
                asking = asyncio.create_task(
                    loans.hold(loan.id, read + bool(longest), read + longest, for_s)
                )
                if hold := await asyncio.shield(asking):
                    break
                await asyncio.sleep(LOOK_AGAIN_S)
        call.token_limit = hold.tokens - read
        yield
        is_whole = True
    finally:
        if asking:
            await asyncio.shield(_settle(loans, asking, _cost(call, request, read, is_whole)))


async def _settle(loans: "Loans", asking: "asyncio.Task[Hold | None]", cost: int) -> None:
    await asyncio.wait([asking])
    if not asking.exception() and (hold := asking.result()):
        try:
            await patiently(lambda: loans.settle(hold, cost), _PATIENCE_S)
        except Unavailable as error:
            logger.warning(
                "A call to a lent provider will count at the most it could cost: %s", error
            )


def _cost(call: Call, request: ModelRequest, read: int, is_whole: bool) -> int:
    """Where the server did not say, or did not get to say, it is judged by the bytes."""
    judged = -(-call.written // _BYTES_A_TOKEN)
    wrote = (call.output_tokens or judged) if is_whole else max(call.output_tokens, judged)
    # Each of a chat's attempts sends it all, while embeddings go in batches.
    times = call.taken if isinstance(request, ChatRequest) else min(call.taken, 1)
    return (call.input_tokens or read * times) + wrote


def _longest_answer(call: Call, loan: Loan, request: ChatRequest) -> int:
    options = checked_options(request.options)
    refuse(call, options, options.keys() - _OPTIONS)
    asked = take_token_limit(options)
    if asked is not None and not (isinstance(asked, int) and asked > 0):
        raise RunError("max_tokens must be a whole number above 0", code="model_option")
    return min(asked or loan.max_output_tokens, loan.max_output_tokens)


def _size_of(request: ModelRequest) -> int:
    """About how many tokens the provider will read."""
    match request:
        case ChatRequest(messages=turns):
            words = [replace(turn, images=[]) for turn in turns]
            shapes = request.tools, request.schema, request.options.get("response_format")
            images = sum(len(turn.images) for turn in turns)
            return _tokens_in([words, *filter(None, shapes)]) + images * _IMAGE_TOKENS
        case Embed():
            return _tokens_in(request.texts)
        case Rerank():
            return _tokens_in(request.documents) + _tokens_in(request.query) * len(
                request.documents
            )
        case Transcribe():
            return len(request.audio.data or b"") // _AUDIO_BYTES_A_TOKEN + _tokens_in(
                request.prompt
            )
        case Speak():
            return len(request.text) + _tokens_in(request.instructions)


def _tokens_in(value: object) -> int:
    return len(msgspec.json.encode(value)) // _BYTES_A_TOKEN + 1
