"""What Dify's clients ask about an app, and the files that they give it."""

from pathlib import PurePosixPath
from typing import Annotated, Any

from fastapi import APIRouter, Form, UploadFile

from flowpen.files import media_type_of
from flowpen.flow import InputSpec
from flowpen_api.dify.answers import field_type
from flowpen_api.dify.app import TheApp
from flowpen_api.foreign import seconds
from flowpen_api.shapes import Json, OptionalName
from flowpen_api.transfers import FORM_BYTES, name_of
from flowpen_core.store.files import MAX_UPLOAD_BYTES

router = APIRouter(tags=["dify"])

_SIZE_LIMITS = {
    f"{kind}file_size_limit": MAX_UPLOAD_BYTES // 2**20
    for kind in ("", "image_", "audio_", "video_")
}
# These need routes that Flowpen lacks, so a client must not offer them.
_TURNED_OFF = {
    name: {"enabled": False}
    for name in (
        "suggested_questions_after_answer",
        "speech_to_text",
        "text_to_speech",
        "annotation_reply",
    )
}


@router.get("/info")
async def read_info(app: TheApp) -> Json:
    record = app.served.record
    about = {"name": record.name, "description": record.description, "mode": app.mode}
    return Json(about | {"tags": [], "author_name": ""})


@router.get("/parameters")
async def read_parameters(app: TheApp) -> Json:
    if app.facts:
        parameters = app.facts.parameters
    else:
        takes_files = any(spec.type == "files" for spec in app.served.flow.inputs)
        parameters = {
            "opening_statement": app.served.opener,
            "suggested_questions": [],
            "retriever_resource": {"enabled": False},
            "user_input_form": list(map(_field, app.served.form())),
            "file_upload": {"enabled": takes_files, "image": {"enabled": takes_files}},
        }
    return Json(parameters | _TURNED_OFF | {"system_parameters": _SIZE_LIMITS})


@router.get("/meta")
async def read_meta(app: TheApp) -> Json:
    """Flowpen's tools have no icons."""
    return Json({"tool_icons": {}})


@router.post("/files/upload", status_code=201, max_body_size=MAX_UPLOAD_BYTES + FORM_BYTES)
async def upload_app_file(
    app: TheApp, file: UploadFile, user: Annotated[OptionalName, Form()] = ""
) -> Json:
    stored = await app.core.files.add(app.caller, name_of(file), file.file)
    shown = {
        "id": stored.id,
        "name": stored.name,
        "size": stored.length,
        "extension": PurePosixPath(stored.name).suffix.removeprefix(".").lower(),
        "mime_type": media_type_of(stored.name),
        "created_by": user,
        "created_at": seconds(stored.created_at),
    }
    return Json(shown, 201)


def _field(spec: InputSpec) -> dict[str, Any]:
    about = {"variable": spec.name, "label": spec.title or spec.name, "required": spec.required}
    default = "" if spec.default is None else spec.default
    return {field_type(spec): about | {"default": default, "options": spec.options}}
