"""Tenants' files, at Langflow's paths and in its shapes."""

import asyncio
import zipfile
from pathlib import PurePosixPath
from typing import IO, Annotated, Any

from fastapi import APIRouter, Request, Response, UploadFile
from fastapi import Body as Whole

from flowpen.errors import BadInput, TooLarge
from flowpen.limits import MAX_FILE_BYTES
from flowpen_api.access import Member, TheCore
from flowpen_api.downloads import zip_download
from flowpen_api.shapes import Json
from flowpen_api.transfers import FORM_BYTES, checked_name, download, name_of
from flowpen_core.core import Core
from flowpen_core.store.files import MAX_UPLOAD_BYTES, FileRecord
from flowpen_core.tenant import Caller

router = APIRouter(tags=["files"])

FileIds = Annotated[list[str], Whole(min_length=1, max_length=100)]


@router.post("/files", status_code=201, max_body_size=MAX_UPLOAD_BYTES + FORM_BYTES)
async def upload_file(core: TheCore, caller: Member, request: Request, file: UploadFile) -> Json:
    _refuse_options(request, "append", "ephemeral")
    return Json(_shown(await core.files.add(caller, name_of(file), file.file)), 201)


@router.get("/files")
async def list_files(core: TheCore, caller: Member) -> Json:
    core.files.require_store()
    return Json([_shown(file) for file in await core.files.all(caller.tenant.id)])


@router.post("/files/batch/")
async def download_files(core: TheCore, caller: Member, ids: FileIds) -> Response:
    files, names = await _found(core, caller, ids), set[str]()

    async def write(target: IO[bytes]) -> None:
        with zipfile.ZipFile(target, "w") as archive:
            for file in files:
                name = f"{file.id} {file.name}" if file.name.casefold() in names else file.name
                names.add(name.casefold())
                with archive.open(name, "w") as entry:
                    async for piece in core.files.content(file):
                        await asyncio.to_thread(entry.write, piece)

    return await zip_download(core, "files.zip", write)


@router.delete("/files/batch/")
async def delete_files(core: TheCore, caller: Member, ids: FileIds) -> Json:
    for file in (files := await _found(core, caller, ids)):
        await core.files.delete(caller, file)
    return Json({"message": f"{len(files)} files were deleted"})


@router.get("/files/{file_id}")
async def download_file(
    core: TheCore, caller: Member, file_id: str, return_content: bool = False
) -> Response:
    """With `return_content`, its text as a JSON string."""
    file = await core.files.get(caller.tenant.id, file_id)
    if not return_content:
        return await download(file.name, file.length, core.files.content(file))
    if file.length > MAX_FILE_BYTES:
        raise TooLarge(f"return_content is for files of up to {MAX_FILE_BYTES // 2**20} MiB")
    try:
        return Json(b"".join([piece async for piece in core.files.content(file)]).decode())
    except UnicodeError:
        raise BadInput("return_content is for files of UTF-8 text") from None


@router.put("/files/{file_id}")
async def rename_file(core: TheCore, caller: Member, file_id: str, name: str) -> Json:
    """It keeps its extension."""
    file = await core.files.get(caller.tenant.id, file_id)
    name = checked_name(checked_name(name) + PurePosixPath(file.name).suffix)
    return Json(_shown(await core.files.rename(caller, file, name)))


@router.delete("/files/{file_id}")
async def delete_file(core: TheCore, caller: Member, file_id: str) -> Json:
    await core.files.delete(caller, file := await core.files.get(caller.tenant.id, file_id))
    return Json({"detail": f"the file '{file.name}' was deleted"})


async def _found(core: Core, caller: Caller, ids: list[str]) -> list[FileRecord]:
    return [await core.files.get(caller.tenant.id, each) for each in dict.fromkeys(ids)]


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
