"""A run as a response, whole or as events, and the conversation that a later one goes on with."""

import itertools
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import msgspec

from flowpen.errors import NotFound
from flowpen.host import ChatMessage
from flowpen_api.foreign import data_line, seconds
from flowpen_api.openai_api.bodies import ResponseBody, unsupported
from flowpen_api.openai_api.running import Reply, failure_of
from flowpen_core.core import Core
from flowpen_core.run import Run
from flowpen_core.store.flows import FlowRecord
from flowpen_core.tenant import Caller

PREFIX = "resp_"

_ECHOED = {"instructions", "previous_response_id", "temperature", "top_p", "max_output_tokens"}
_STATUSES = {"running": "in_progress", "succeeded": "completed", "paused": "incomplete"}


async def run_of(core: Core, caller: Caller, response_id: str) -> Run:
    try:
        return await core.runs.get(caller, response_id.removeprefix(PREFIX))
    except NotFound:
        raise NotFound(f"there is no response '{response_id}'") from None


async def continued(
    core: Core, caller: Caller, flow: FlowRecord, response_id: str
) -> tuple[str, list[ChatMessage]]:
    """Its session, and the history that the conversation's first request brought along."""
    run, parameter = await run_of(core, caller, response_id), "previous_response_id"
    if run.flow_id != flow.id:
        raise unsupported(parameter, "a conversation cannot move to another flow")
    answered = {"flow_id": str(flow.id), "session_id": run.session_id, "status": "succeeded"}
    for newest in await core.runs.newest(caller, answered, None, 1):
        if newest.id > run.id:
            why = f"a conversation cannot branch; its newest response is {PREFIX}{newest.id}"
            raise unsupported(parameter, why)
    return run.session_id, (await core.runs.request_of(run))[0].history


def response(run: Run, body: ResponseBody | None = None) -> dict[str, Any]:
    is_done, error = run.status == "succeeded", None
    is_cut = is_done and run.truncated
    if run.status in ("failed", "paused"):
        problem = failure_of(run)[1]
        error = {"code": "server_error", "message": str(problem), "type": problem.code}
    details = {
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    return {
        "id": PREFIX + run.id,
        "object": "response",
        "created_at": seconds(run.created_at),
        "model": body.model if body else run.flow_id,
        "status": "incomplete" if is_cut else _STATUSES.get(run.status, run.status),
        "error": error,
        "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
        "output": [_message(run, run.reply, is_done)] if is_done or run.reply else [],
        "usage": msgspec.to_builtins(run.usage) | details if run.finished_at else None,
        **(body.model_dump(include=_ECHOED) if body else {}),
        "parallel_tool_calls": False,
        "tool_choice": "none",
        "tools": [],
        "session_id": run.session_id,
        "outputs": run.outputs,
    }


async def events(reply: Reply, body: ResponseBody) -> AsyncGenerator[bytes]:
    numbers, first = itertools.count(), reply.run
    place = {"item_id": f"msg_{first.id}", "output_index": 0, "content_index": 0}

    def event(kind: str, **fields: Any) -> bytes:
        data = {"type": f"response.{kind}", "sequence_number": next(numbers), **fields}
        return f"event: response.{kind}\n".encode() + data_line(data)

    def opening() -> bytes:
        begun = response(first, body)
        begun.update(status="in_progress", output=[], usage=None)
        item = _message(first, "", False) | {"status": "in_progress", "content": []}
        return (
            event("created", response=begun)
            + event("in_progress", response=begun)
            + event("output_item.added", output_index=0, item=item)
            + event("content_part.added", **place, part=_part(""))
        )

    async with aclosing(reply.pieces(is_attended=not body.background)) as pieces:
        async for text in pieces:
            yield (
                event("output_text.delta", **place, delta=text, logprobs=[]) if text else opening()
            )
    run, whole = reply.run, response(reply.run, body)
    if run.status == "succeeded":
        yield (
            event("output_text.done", **place, text=run.reply, logprobs=[])
            + event("content_part.done", **place, part=_part(run.reply))
            + event("output_item.done", output_index=0, item=whole["output"][0])
            + event(whole["status"], response=whole)
        )
    elif run.status == "paused":
        yield event("incomplete", response=whole)
    else:
        error = {"code": "server_error", "message": str(failure_of(run)[1])}
        yield event("failed", response=whole | {"status": "failed", "error": error})


def _message(run: Run, text: str, is_done: bool) -> dict[str, Any]:
    return {
        "id": f"msg_{run.id}",
        "type": "message",
        "role": "assistant",
        "status": "completed" if is_done and not run.truncated else "incomplete",
        "content": [_part(text)],
    }


def _part(text: str) -> dict[str, Any]:
    return {"type": "output_text", "text": text, "annotations": []}
