"""Flowpen's own way to run a flow: submit, follow, cancel."""

from collections.abc import AsyncGenerator
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Header, Query
from starlette.responses import StreamingResponse

from flowpen_api.access import Runner, TheCore
from flowpen_api.shapes import Body, Json, Name, OptionalName
from flowpen_api.streams import event_stream
from flowpen_core.admission import admit, start_run
from flowpen_core.run import Status

router = APIRouter(tags=["runs"])


class NewRun(Body):
    flow_id: Name
    input_value: str | None = None
    inputs: dict[str, Any] | None = None
    session_id: OptionalName | None = None
    tweaks: dict[str, Any] | None = None


@router.post("/runs", status_code=202)
async def create_run(core: TheCore, caller: Runner, body: NewRun) -> Json:
    flow = await admit(core, caller, body.flow_id, body.tweaks or {})
    run = await start_run(core, caller, flow, body.input_value, body.inputs or {}, body.session_id)
    return Json(run, 202)


@router.get("/runs")
async def list_runs(
    core: TheCore,
    caller: Runner,
    flow_id: str | None = None,
    session_id: str | None = None,
    status: Status | None = None,
    before: Annotated[str | None, Query(description="The last id of the previous page.")] = None,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
) -> Json:
    flow = await core.flows.get(caller, flow_id) if flow_id else None
    wanted = {"flow_id": flow and flow.id, "session_id": session_id, "status": status}
    filters = {name: str(value) for name, value in wanted.items() if value}
    return Json(await core.runs.newest(caller, filters, before, limit))


@router.get("/runs/{run_id}")
async def read_run(core: TheCore, caller: Runner, run_id: str) -> Json:
    return Json(await core.runs.get(caller, run_id))


@router.get("/runs/{run_id}/events")
async def follow_run(
    core: TheCore,
    caller: Runner,
    run_id: str,
    last_event_id: Annotated[int, Header(ge=0, lt=2**31)] = 0,
) -> StreamingResponse:
    run = await core.runs.get(caller, run_id)

    async def chunks() -> AsyncGenerator[bytes]:
        async for entries in core.runs.follow(caller, run.id, last_event_id):
            # JSON from the encoder has no line breaks, so each event has one data line.
            yield b"".join(
                b"id: %d\nevent: %b\ndata: %b\n\n" % (id, name.encode(), msgspec.json.encode(data))
                for id, name, data in entries
            )

    return event_stream(chunks(), ping=b": ping\n\n")


@router.post("/runs/{run_id}/cancel")
async def cancel_run(core: TheCore, caller: Runner, run_id: str) -> Json:
    run = await core.runs.get(caller, run_id)
    await core.runs.cancel(run.id)
    return Json(await core.runs.get(caller, run.id))
