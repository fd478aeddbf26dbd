"""The tenant's files as resources, and the files among a run's outputs as content."""

import base64
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import mcp_types as types
import msgspec

from flowpen.errors import NotFound, TooLarge
from flowpen.files import File, media_type_of
from flowpen.values import cut
from flowpen_api.mcp.serving import Call, Context

MAX_RESOURCE_BYTES = 16 * 2**20

_PREFIX = "flowpen://files/"
_PAGE = 500
_KNOWS_AUDIO, _KNOWS_LINKS = "2025-03-26", "2025-06-18"


def uri_of(file_id: str, name: str) -> str:
    return f"{_PREFIX}{quote(file_id, safe='')}/{quote(name, safe='')}"


def as_input(given: Any) -> Any:
    """A resource's URI becomes the "id/name" that a file input takes."""
    if isinstance(given, list):
        return list(map(as_input, given))
    return given.removeprefix(_PREFIX) if isinstance(given, str) else given


async def list_files(
    context: Context, params: types.PaginatedRequestParams | None
) -> types.ListResourcesResult:
    call, after = Call.of(context), (params and params.cursor) or ""
    may_list = call.caller.is_at_least("member")
    files = await call.core.files.all(call.caller.tenant.id) if may_list else []
    left = [file for file in files if file.id > after]
    resources = [
        types.Resource(
            uri=uri_of(file.id, file.name),
            name=file.name,
            mime_type=media_type_of(file.name),
            size=file.length,
        )
        for file in left[:_PAGE]
    ]
    cursor = left[_PAGE - 1].id if len(left) > _PAGE else None
    return types.ListResourcesResult(resources=resources, next_cursor=cursor)


async def list_templates(context: Context, params: object) -> types.ListResourceTemplatesResult:
    """Clients ask this of every server that has resources."""
    return types.ListResourceTemplatesResult(resource_templates=[])


async def read_file(
    context: Context, params: types.ReadResourceRequestParams
) -> types.ReadResourceResult:
    call, uri = Call.of(context), params.uri
    if not (uri.startswith(_PREFIX) and uri.isprintable()):
        raise NotFound(f"there is no resource '{cut(uri, 200)}'")
    file_id, files = uri.removeprefix(_PREFIX).partition("/")[0][:255], call.core.files
    file = await files.get(call.caller.tenant.id, file_id, call.caller.owner)
    if file.length > MAX_RESOURCE_BYTES:
        limit = MAX_RESOURCE_BYTES // 2**20
        raise TooLarge(f"the file is over {limit} MiB; GET /api/v2/files/{file.id} gives it")
    data = b"".join([piece async for piece in files.content(file)])
    return types.ReadResourceResult(contents=[_contents(uri, media_type_of(file.name), data)])


def without_files(outputs: dict[str, Any], version: str) -> tuple[Any, list[types.ContentBlock]]:
    """The outputs, in which each file is only described, and those files."""
    blocks: list[types.ContentBlock] = []

    def described(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(described, value))
        if not isinstance(value, dict):
            return value
        if file := _file_in(value):
            blocks.extend(_blocks(file, version))
            return {key: each for key, each in value.items() if key != "data"}
        return {key: described(each) for key, each in value.items()}

    return {name: described(value) for name, value in outputs.items()}, blocks


def _file_in(value: dict[str, Any]) -> File | None:
    """A flow's own data may also say that its type is `file`."""
    if value.get("type") == "file" and value.keys() <= {"type", *File.__struct_fields__}:
        with suppress(msgspec.ValidationError):
            return msgspec.convert(value, File)
    return None


def _blocks(file: File, version: str) -> list[types.ContentBlock]:
    kind, name = file.media_type, file.name or "file"
    if file.data is None:
        uri = uri_of(file.id, name) if file.id else file.url
        is_link = version >= _KNOWS_LINKS and uri.startswith((_PREFIX, "http://", "https://"))
        return [types.ResourceLink(uri=uri, name=name, mime_type=kind)] if is_link else []
    if file.is_image:
        return [types.ImageContent(data=_base64(file.data), mime_type=kind)]
    if kind.startswith("audio/") and version >= _KNOWS_AUDIO:
        return [types.AudioContent(data=_base64(file.data), mime_type=kind)]
    uri = f"flowpen://outputs/{quote(name, safe='')}"
    return [types.EmbeddedResource(resource=_contents(uri, kind, file.data))]


def _contents(
    uri: str, kind: str, data: bytes
) -> types.TextResourceContents | types.BlobResourceContents:
    if b"\0" not in data and not kind.startswith(("image/", "audio/", "application/pdf")):
        with suppress(UnicodeDecodeError):
            return types.TextResourceContents(
                uri=uri, mime_type=kind, text=data.decode("utf-8-sig")
            )
    return types.BlobResourceContents(uri=uri, mime_type=kind, blob=_base64(data))


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
