"""Stored flows, at Langflow's paths and in its shapes. Every format comes in the same way."""

import re
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import IO, Annotated, Any

import msgspec
from fastapi import APIRouter, Path, Query, Request, Response, UploadFile
from fastapi import Body as Whole
from pydantic import ConfigDict, Field

from flowpen.errors import BadFlow
from flowpen.formats import envelopes
from flowpen.formats.documents import is_json
from flowpen_api.access import Member, Runner, TheCore
from flowpen_api.downloads import zip_download
from flowpen_api.shapes import Body, Json, OptionalName, as_download
from flowpen_core import removal
from flowpen_core.core import Core
from flowpen_core.store.flow_files import Draft, in_turn
from flowpen_core.store.flows import FlowRecord
from flowpen_core.tenant import Caller

router = APIRouter(tags=["flows"])

_FILE_BODY = {"requestBody": {"content": {"application/json": {"schema": {"type": "object"}}}}}


class FlowChange(Body):
    # Langflow's clients send the whole flow back, with fields that only its canvas uses.
    model_config = ConfigDict(extra="ignore")

    name: str | None = None
    description: str | None = None
    endpoint_name: str | None = None
    data: dict[str, Any] | None = None
    folder_id: str | None = None
    mcp_enabled: bool | None = None
    action_name: OptionalName | None = None
    action_description: Annotated[str, Field(max_length=10_000)] | None = None


@router.post("/flows/", status_code=201, openapi_extra=_FILE_BODY)
async def create_flow(core: TheCore, caller: Member, request: Request) -> Json:
    draft = await core.flows.draft(caller, await request.body())
    (flow,) = await core.flows.create(caller, [draft])
    return Json(await _with_data(core, caller, flow, draft), 201)


@router.post("/flows/upload/", status_code=201)
async def upload_flows(
    core: TheCore, caller: Member, file: UploadFile, folder_id: str | None = None
) -> Json:
    name = PurePath(file.filename or "").stem
    contents = await in_turn(caller.tenant, partial(envelopes.split, await file.read()))
    drafts = [await core.flows.draft(caller, each, default_name=name) for each in contents]
    if folder_id:
        drafts = [replace(draft, labels={"folder_id": folder_id}) for draft in drafts]
    stored = zip(await core.flows.create(caller, drafts), drafts, strict=True)
    return Json([await _with_data(core, caller, *each) for each in stored], 201)


@router.get("/flows/")
async def list_flows(core: TheCore, caller: Runner, folder_id: str | None = None) -> Json:
    return Json(await core.flows.all(caller, folder_id))


@router.post("/flows/download/")
async def download_flows(
    core: TheCore, caller: Member, ids: Annotated[list[str], Whole(min_length=1, max_length=100)]
) -> Response:
    flows = {flow.id: flow for flow in [await core.flows.get(caller, each) for each in ids]}
    if len(flows) == 1:
        return await export_flow(core, caller, ids[0])

    async def write(file: IO[bytes]) -> None:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for flow in flows.values():
                content = await core.flows.files.content(flow.id, flow.version)
                path = f"{flow.id}/{_file_name(flow, content)}"
                await in_turn(caller.tenant, partial(archive.writestr, path, content))

    return await zip_download(core, "flows.zip", write)


@router.get("/flows/{flow_id}")
async def read_flow(core: TheCore, caller: Member, flow_id: str) -> Json:
    return Json(await _with_data(core, caller, await core.flows.get(caller, flow_id)))


@router.get("/flows/{flow_id}/export")
async def export_flow(
    core: TheCore,
    caller: Member,
    flow_id: str,
    version: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
) -> Response:
    flow = await core.flows.get(caller, flow_id)
    content = await core.flows.files.content(flow.id, version or flow.version)
    name = _file_name(flow, content)
    return _attachment(content, name, f"application/{name.rpartition('.')[2]}")


@router.get("/flows/{flow_id}/check")
async def check_flow(core: TheCore, caller: Member, flow_id: str) -> Json:
    flow = await core.flows.get(caller, flow_id)
    try:
        file = await core.flows.files.get(caller.tenant, flow.id, flow.version)
        linked = await core.callees.link(caller.tenant, file.prepared)
    except BadFlow as error:
        # The operator has changed or withdrawn a component that it names.
        unknown: dict[str, Any] = {"needs": [], "inputs": [], "nodes": []}
        return Json({"runnable": False, "problems": error.problems, **unknown})
    problems = linked.obstacles(caller.tenant) + await core.programs.missing(caller.tenant, linked)
    return Json(
        {
            "runnable": not problems,
            "problems": problems,
            "needs": file.prepared.needs,
            "inputs": [msgspec.structs.asdict(spec) for spec in file.prepared.flow.all_inputs],
            "nodes": file.source.nodes,
        }
    )


@router.put("/flows/{flow_id}", openapi_extra=_FILE_BODY)
async def replace_flow(core: TheCore, caller: Member, flow_id: str, request: Request) -> Json:
    flow = await core.flows.get(caller, flow_id)
    draft = await core.flows.draft(caller, await request.body(), name=flow.name)
    flow = await core.flows.update(caller, flow, {}, draft)
    return Json(await _with_data(core, caller, flow, draft))


@router.patch("/flows/{flow_id}")
async def change_flow(core: TheCore, caller: Member, flow_id: str, body: FlowChange) -> Json:
    flow = await core.flows.get(caller, flow_id)
    labels = body.model_dump(exclude={"data"}, exclude_none=True)
    for name in {"endpoint_name", "action_name", "action_description"} & body.model_fields_set:
        labels[name] = getattr(body, name) or None
    draft = None
    if body.data is not None:
        old = await core.flows.files.content(flow.id, flow.version)
        content = await in_turn(caller.tenant, partial(envelopes.with_data, old, body.data))
        draft = await core.flows.draft(caller, content, name=flow.name)
    flow = await core.flows.update(caller, flow, labels, draft)
    return Json(await _with_data(core, caller, flow, draft))


@router.delete("/flows/{flow_id}")
async def delete_flow(core: TheCore, caller: Member, flow_id: str) -> Json:
    flow = await core.flows.get(caller, flow_id)
    await removal.delete_flow(core, caller, flow)
    return Json({"message": "Flow deleted"})


@router.get("/flows/{flow_id}/versions")
async def list_versions(core: TheCore, caller: Member, flow_id: str) -> Json:
    return Json(await core.flows.versions(await core.flows.get(caller, flow_id)))


@router.post("/flows/{flow_id}/versions/{version}/restore")
async def restore_version(
    core: TheCore, caller: Member, flow_id: str, version: Annotated[int, Path(ge=1, lt=2**31)]
) -> Json:
    flow = await core.flows.get(caller, flow_id)
    return Json(
        await core.flows.update(caller, flow, {}, await core.flows.copy_of(caller, flow, version))
    )


@router.post("/flows/{flow_id}/duplicate", status_code=201)
async def duplicate_flow(core: TheCore, caller: Member, flow_id: str) -> Json:
    flow = await core.flows.get(caller, flow_id)
    (copy,) = await core.flows.create(
        caller, [await core.flows.copy_of(caller, flow, flow.version)]
    )
    return Json(copy, 201)


async def _with_data(
    core: Core, caller: Caller, flow: FlowRecord, draft: Draft | None = None
) -> dict[str, Any]:
    content = await core.flows.files.content(flow.id, flow.version)
    data = await in_turn(caller.tenant, partial(envelopes.data_of, content))
    shown = {**msgspec.structs.asdict(flow), "is_component": False, "data": msgspec.Raw(data)}
    if draft and draft.dropped_secrets:
        shown["dropped_secrets"] = draft.dropped_secrets
    if draft and draft.file.source.warnings:
        shown["warnings"] = draft.file.source.warnings
    return shown


def _file_name(flow: FlowRecord, content: bytes) -> str:
    return re.sub(r"[^\w ()-]", "_", flow.name) + (".json" if is_json(content) else ".yaml")


def _attachment(content: bytes, name: str, media_type: str) -> Response:
    return Response(content, media_type=media_type, headers=as_download(name))
