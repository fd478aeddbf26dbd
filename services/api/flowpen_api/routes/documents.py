"""The documents of a knowledge base."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response, UploadFile

from flowpen.errors import BadInput
from flowpen.files import UNKNOWN_TYPE, File
from flowpen_api.access import Member, TheCore
from flowpen_api.routes.knowledge import NamedBase
from flowpen_api.shapes import Json
from flowpen_api.transfers import FORM_BYTES, download, name_of
from flowpen_core.knowledge.documents import MAX_DOCUMENT_BYTES, Document

router = APIRouter(tags=["knowledge"])

_ALL = "/knowledge/{base}/documents"
_ONE = _ALL + "/{document_id}"
_MAX_BODY_BYTES = MAX_DOCUMENT_BYTES + FORM_BYTES

Limit = Annotated[int, Query(ge=1, le=1000)]
Status = Literal["queued", "parsing", "embedding", "ready", "failed"]


async def _named(core: TheCore, found: NamedBase, document_id: str) -> Document:
    return await core.documents.get(found, document_id)


NamedDocument = Annotated[Document, Depends(_named)]


@router.post(_ALL, status_code=202, max_body_size=_MAX_BODY_BYTES)
async def upload_document(
    core: TheCore, member: Member, found: NamedBase, file: list[UploadFile]
) -> Json:
    return Json(await core.documents.add(member, found, _only(file), file[0].file), 202)


@router.get(_ALL)
async def list_documents(
    core: TheCore,
    found: NamedBase,
    after: str = "",
    limit: Limit = 100,
    status: Status | None = None,
) -> Json:
    return Json(await core.documents.page(found, after, limit, status or ""))


@router.get(_ONE)
async def read_document(document: NamedDocument) -> Json:
    return Json(document)


@router.put(_ONE, status_code=202, max_body_size=_MAX_BODY_BYTES)
async def replace_document(
    core: TheCore, member: Member, found: NamedBase, document: NamedDocument, file: list[UploadFile]
) -> Json:
    return Json(
        await core.documents.add(member, found, _only(file), file[0].file, document.id), 202
    )


@router.delete(_ONE, status_code=204)
async def delete_document(core: TheCore, member: Member, document: NamedDocument) -> Response:
    await core.documents.delete(member, document)
    return Response(status_code=204)


@router.post(f"{_ONE}/retry", status_code=202)
async def retry_document(
    core: TheCore, member: Member, found: NamedBase, document: NamedDocument
) -> Json:
    return Json(await core.documents.retry(member, found, document), 202)


@router.get(f"{_ONE}/content")
async def download_document(core: TheCore, document: NamedDocument) -> Response:
    pieces = core.documents.content(document.edition_id, document.length)
    return await download(document.name, document.length, pieces)


@router.get(f"{_ONE}/chunks")
async def list_chunks(
    core: TheCore,
    document: NamedDocument,
    start: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    limit: Limit = 100,
) -> Json:
    return Json(await core.documents.chunks(document, start, limit))


def _only(files: list[UploadFile]) -> File:
    """Of several, the web framework would keep the last and say nothing."""
    if len(files) != 1:
        raise BadInput("send one file in each request")
    return File(name_of(files[0]), (files[0].content_type or UNKNOWN_TYPE)[:255])
