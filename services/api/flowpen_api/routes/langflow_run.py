"""Langflow's way to run a flow, as a thin layer over ours."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from typing import Any, Literal

import msgspec
from fastapi import APIRouter, Request, Response
from pydantic import ConfigDict

from flowpen.chat import USER
from flowpen.errors import BadInput, FlowpenError
from flowpen.flow import Flow
from flowpen.inputs import inputs_of_kind, text_takers
from flowpen_api.access import Runner, TheCore
from flowpen_api.following import STILL_QUEUED
from flowpen_api.idempotency import once_of
from flowpen_api.langflow_answers import chosen_outputs, message_of, run_answer
from flowpen_api.shapes import Body, Json, OptionalName
from flowpen_api.streams import event_stream
from flowpen_core.admission import admit, start_run
from flowpen_core.core import Core
from flowpen_core.run import Run

router = APIRouter(tags=["langflow"])


class LangflowRun(Body):
    # Langflow ignores fields that it does not know, and its clients send some.
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    input_value: str | None = None
    input_type: Literal["chat", "text", "any"] | None = None
    output_type: Literal["chat", "text", "any", "debug"] | None = None
    output_component: str | None = None
    tweaks: dict[str, Any] | None = None
    session_id: OptionalName | None = None
    inputs: dict[str, Any] | None = None
    stream: bool = False


@router.post("/run/{flow_id}")
async def run_flow(
    core: TheCore,
    caller: Runner,
    flow_id: str,
    request: Request,
    body: LangflowRun | None = None,
    stream: bool = False,
) -> Response:
    body = body or LangflowRun()
    admitted = await admit(core, caller, flow_id, body.tweaks or {})
    specs = chosen_outputs(admitted.flow, body.output_type or "chat", body.output_component)
    text, inputs = _inputs(admitted.flow, body, is_langflow=admitted.record.format == "langflow")
    once = await once_of(request)
    run = await start_run(core, caller, admitted, text, inputs, body.session_id, once=once)
    headers = {"X-Run-Id": run.id}

    def answer(ended: Run) -> dict[str, Any]:
        return run_answer(admitted.flow, ended, specs, body.input_value)

    if stream or body.stream:
        return event_stream(_stream(core, run, body.input_value, answer), b"\n", headers)
    run = await core.runs.wait(run)
    if run.status == "succeeded":
        return Json(answer(run), headers=headers)
    if run.pause:
        return Json(run, 202, headers)
    problem = run.error or STILL_QUEUED
    # Langflow's `detail` is JSON inside a string.
    detail = msgspec.json.encode({"message": str(problem)}).decode()
    status = 503 if problem.code == "unavailable" else 500
    return Json({"detail": detail, "problems": [problem]}, status, headers)


def _inputs(flow: Flow, body: LangflowRun, is_langflow: bool) -> tuple[str | None, dict[str, Any]]:
    """The run's text and named inputs. `input_type` says which inputs take the text."""
    named = body.inputs or {}
    if body.input_value is None or not is_langflow:
        return (body.input_value if text_takers(flow) else None), named
    kinds = ["chat", "text"] if body.input_type == "any" else [body.input_type or "chat"]
    takers = inputs_of_kind(flow, kinds)
    for spec in takers:
        tweak = (body.tweaks or {}).get(spec.name) or (body.tweaks or {}).get(spec.title)
        if isinstance(tweak, dict) and "input_value" in tweak:
            raise BadInput(
                "has a tweak of input_value, and the request has one too", node=spec.name
            )
    return None, {**{spec.name: body.input_value for spec in takers}, **named}


async def _stream(
    core: Core, run: Run, text: str | None, answer: Callable[[Run], Any]
) -> AsyncGenerator[bytes]:
    """Bare JSON objects between blank lines, with no `data:` before them, as Langflow sends."""
    pause = None
    try:
        if text is not None:
            yield _event("add_message", message_of(run, text, USER, USER))
        async for entries in core.runs.follow(run.id, 0):
            tokens = (entry.data["text"] for entry in entries if entry.name == "token")
            yield b"".join(_event("token", {"chunk": token, "id": run.id}) for token in tokens)
            if entries and entries[-1].name == "run.finished":
                run = entries[-1].data
            elif entries and entries[-1].name == "run.paused":
                pause = entries[-1].data
                break
    except (asyncio.CancelledError, GeneratorExit):
        # This stream cannot be resumed, so nobody is left to hear the run.
        with suppress(FlowpenError):
            await asyncio.shield(core.runs.cancel(run.id))
        raise
    if pause:
        yield _event("paused", pause)
    elif run.status == "succeeded":
        yield _event("add_message", message_of(run, run.text))
        yield _event("end", {"result": answer(run)})
    else:
        problem = run.error or STILL_QUEUED
        yield _event("error", {"error": str(problem), "text": str(problem), "problem": problem})


def _event(name: str, data: Any) -> bytes:
    return msgspec.json.encode({"event": name, "data": data}) + b"\n\n"
