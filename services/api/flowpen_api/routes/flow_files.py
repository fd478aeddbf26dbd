"""Files uploaded for one flow, as in Langflow's first API. A runner reaches only its own."""

from fastapi import APIRouter, Response, UploadFile

from flowpen.errors import NotFound
from flowpen_api.access import Runner, TheCore
from flowpen_api.langflow import pushes
from flowpen_api.shapes import Json
from flowpen_api.transfers import FORM_BYTES, download, name_of
from flowpen_core.core import Core
from flowpen_core.ids import now
from flowpen_core.store.files import MAX_UPLOAD_BYTES, FileRecord
from flowpen_core.tenant import Caller

router = APIRouter(prefix="/files", tags=["files"])


@router.post("/upload/{flow_id}", status_code=201, max_body_size=MAX_UPLOAD_BYTES + FORM_BYTES)
async def upload_for_flow(core: TheCore, caller: Runner, flow_id: str, file: UploadFile) -> Json:
    flow = await core.flows.get(caller, flow_id)
    # Clients find it again by its name, so the moment tells two uploads of one name apart.
    name = f"{now():%Y-%m-%d_%H-%M-%S-%f}_{name_of(file)[-225:]}"
    stored = await core.files.add(caller, name, file.file, flow_id=flow.id)
    return Json({"flowId": flow_id, "file_path": f"{stored.id}/{stored.name}"}, 201)


@router.get("/list/{flow_id}")
async def list_of_flow(core: TheCore, caller: Runner, flow_id: str) -> Json:
    files = await core.files.of_flow(caller, (await core.flows.get(caller, flow_id)).id)
    return Json({"files": [file.name for file in files]})


@router.get("/download/{flow_id}/{file_name}")
@router.get("/images/{flow_id}/{file_name}")
async def download_of_flow(core: TheCore, caller: Runner, flow_id: str, file_name: str) -> Response:
    file = await _find(core, caller, flow_id, file_name)
    return await download(file.name, file.length, core.files.content(file))


@router.delete("/delete/{flow_id}/{file_name}")
async def delete_of_flow(core: TheCore, caller: Runner, flow_id: str, file_name: str) -> Json:
    await core.files.delete(caller, file := await _find(core, caller, flow_id, file_name))
    return Json({"message": f"the file '{file.name}' was deleted"})


async def _find(core: Core, caller: Caller, folder: str, name: str) -> FileRecord:
    """Clients put the flow's id before the name, or use the `file_path` that they were given."""
    if not (flow := await pushes.find(core, caller, folder)):
        return await core.files.get(caller.tenant.id, folder, caller.owner)
    if found := [file for file in await core.files.of_flow(caller, flow.id) if file.name == name]:
        return found[-1]
    raise NotFound(f"the flow has no file '{name}'")
