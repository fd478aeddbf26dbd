"""A run as a chat completion, whole or in chunks."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from flowpen_api.errors import in_openais_shape
from flowpen_api.foreign import data_line, seconds
from flowpen_api.openai_api.running import Reply, failure_of
from flowpen_core.run import Run


def completion(run: Run, model: str) -> dict[str, Any]:
    message = {"role": "assistant", "content": run.reply, "refusal": None}
    choice = {"index": 0, "message": message, "finish_reason": _ending(run), "logprobs": None}
    whole = {"object": "chat.completion", "choices": [choice], "usage": _usage(run)}
    return _head(run, model) | whole | {"session_id": run.session_id, "outputs": run.outputs}


async def chunks(reply: Reply, model: str, *, with_usage: bool) -> AsyncGenerator[bytes]:
    head = _head(reply.run, model) | {"object": "chat.completion.chunk"}
    head |= {"usage": None} if with_usage else {}

    def chunk(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason, "logprobs": None}
        return data_line(head | {"choices": [choice]})

    async with aclosing(reply.pieces()) as pieces:
        async for text in pieces:
            yield chunk({"content": text} if text else {"role": "assistant", "content": ""})
    if reply.run.status != "succeeded":
        status, problem = failure_of(reply.run)
        yield data_line(in_openais_shape(status, [problem]))
        return
    usage = data_line(head | {"choices": [], "usage": _usage(reply.run)}) if with_usage else b""
    yield chunk({}, _ending(reply.run)) + usage + b"data: [DONE]\n\n"


def _ending(run: Run) -> str:
    return "length" if run.truncated else "stop"


def _head(run: Run, model: str) -> dict[str, Any]:
    return {"id": f"chatcmpl-{run.id}", "created": seconds(run.created_at), "model": model}


def _usage(run: Run) -> dict[str, int]:
    return {
        "prompt_tokens": run.usage.input_tokens,
        "completion_tokens": run.usage.output_tokens,
        "total_tokens": run.usage.total_tokens,
    }
