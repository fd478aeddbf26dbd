"""Tenants' files, at Langflow's paths and in its shapes."""

from pathlib import PurePosixPath
from typing import Any

from fastapi import APIRouter, Request, Response, UploadFile

from flowpen.errors import BadInput
from flowpen_api.access import Member, TheCore
from flowpen_api.shapes import Json
from flowpen_api.transfers import FORM_BYTES, download, name_of
from flowpen_core.store.files import MAX_UPLOAD_BYTES, FileRecord

router = APIRouter(tags=["files"])


@router.post("/files", status_code=201, max_body_size=MAX_UPLOAD_BYTES + FORM_BYTES)
async def upload_file(core: TheCore, caller: Member, request: Request, file: UploadFile) -> Json:
    _refuse_options(request, "append", "ephemeral")
    return Json(_shown(await core.files.add(caller, name_of(file), file.file)), 201)


@router.get("/files")
async def list_files(core: TheCore, caller: Member) -> Json:
    core.files.require_store()
    return Json([_shown(file) for file in await core.files.all(caller.tenant.id)])


@router.get("/files/{file_id}")
async def download_file(core: TheCore, caller: Member, request: Request, file_id: str) -> Response:
    _refuse_options(request, "return_content")
    file = await core.files.get(caller.tenant.id, file_id)
    return await download(file.name, file.length, core.files.content(file))


@router.delete("/files/{file_id}")
async def delete_file(core: TheCore, caller: Member, file_id: str) -> Json:
    await core.files.delete(caller, file := await core.files.get(caller.tenant.id, file_id))
    return Json({"detail": f"the file '{file.name}' was deleted"})


def _refuse_options(request: Request, *names: str) -> None:
    for name in names:
        if request.query_params.get(name, "false").lower() not in ("false", "0"):
            raise BadInput(f"the option '{name}' is not supported", code="unsupported_setting")


def _shown(file: FileRecord) -> dict[str, Any]:
    return {
        "id": file.id,
        "name": PurePosixPath(file.name).stem,
        "path": f"{file.id}/{file.name}",
        "size": file.length,
        "provider": None,
        "created_at": file.created_at,
        "updated_at": file.created_at,
    }
