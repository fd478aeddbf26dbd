"""Stored flows as Langflow's clients read them."""

import math
import re
import zipfile
import zlib
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import IO, Annotated, Any

import msgspec
from fastapi import Query
from starlette.responses import Response, StreamingResponse

from flowpen.errors import BadFlow
from flowpen.formats import envelopes, parse
from flowpen.formats.documents import is_json
from flowpen_api.downloads import zip_download
from flowpen_core.core import Core
from flowpen_core.store.flow_files import Draft, in_turn
from flowpen_core.store.flow_lists import packed_files
from flowpen_core.store.flows import FlowRecord
from flowpen_core.tenant import Caller

# Exports always have these. The others are written only if they are set, or the file had them.
_EXPORTED = ("name", "description", "endpoint_name", "mcp_enabled")
_EXPORTED_IF_SET = (
    *("tags", "locked", "is_component", "icon", "icon_bg_color"),
    *("action_name", "action_description"),
)
_OF_ANOTHER_SERVER = {"folder_id", "user_id", "workspace_id", "fs_path", "version_token"}
# One step holds the parser's thread, and its result in memory.
_BYTES_AT_ONCE = 4 * 2**20


@dataclass(frozen=True)
class Paging:
    page: Annotated[int | None, Query(ge=1, lt=2**24)] = None
    size: Annotated[int | None, Query(ge=1, le=100)] = None

    @property
    def window(self) -> dict[str, Any]:
        return {"offset": ((self.page or 1) - 1) * (self.size or 50), "limit": self.size or 50}

    def around(self, items: Any, total: int) -> dict[str, Any]:
        size = self.size or 50
        counts = {"total": total, "page": self.page or 1, "size": size}
        return {**counts, "pages": math.ceil(total / size), "items": items}


async def with_data(
    core: Core, caller: Caller, flow: FlowRecord, draft: Draft | None = None, asked_by: str = ""
) -> dict[str, Any]:
    """A flow that was asked for by its original id answers to that."""
    content = await core.flows.files.content(flow.id, flow.version)
    shown = _shown(flow, await in_turn(caller.tenant, partial(envelopes.data_of, content)))
    shown["id"] = flow.original_id if asked_by == flow.original_id else flow.id
    return shown | notes_on(draft) if draft else shown


def notes_on(draft: Draft) -> dict[str, Any]:
    """What its author should know of a file that has just been stored."""
    notes = {"dropped_secrets": draft.dropped_secrets, "warnings": draft.source.warnings}
    return {key: each for key, each in (notes | {"problems": draft.problems}).items() if each}


async def checked(core: Core, caller: Caller, flow: FlowRecord) -> dict[str, Any]:
    """What the flow needs, and what stops it in this tenant now."""
    try:
        file = await core.flows.files.get(caller.tenant, flow.id, flow.version)
        linked = await core.callees.link(caller.tenant, file.prepared)
    except BadFlow as error:
        # It is unfinished, or the operator has changed or withdrawn a component that it names.
        unknown: dict[str, Any] = {"needs": [], "inputs": [], "nodes": []}
        return {"runnable": False, "problems": error.problems, **unknown}
    problems = linked.obstacles(caller.tenant) + await core.programs.missing(caller.tenant, linked)
    return {
        "runnable": not problems,
        "problems": problems,
        "needs": file.prepared.needs,
        "inputs": [msgspec.structs.asdict(spec) for spec in file.prepared.flow.all_inputs],
        "nodes": file.source.nodes,
    }


def listing(
    core: Core,
    caller: Caller,
    flows: Sequence[FlowRecord],
    around: Callable[[Any], Any] = lambda items: items,
    notes: Mapping[str, dict[str, Any]] | None = None,
    status: int = 200,
) -> Response:
    """The flows with their data, sent as they are read. `around` puts the list in its place.

    `notes` has more to say of each flow, by its id.
    """
    mark = b"\0"  # JSON has none of its own.
    before, _, after = msgspec.json.encode(around(msgspec.Raw(mark))).partition(mark)

    async def chunks() -> AsyncIterator[bytes]:
        yield before + b"["
        comma = b""
        async for files in _converted(core, caller, flows, partial(_listed, notes or {})):
            yield comma + b",".join(file for _, file in files)
            comma = b","
        yield b"]" + after

    return StreamingResponse(chunks(), status, media_type="application/json")


async def archive_of(
    core: Core, caller: Caller, flows: Sequence[FlowRecord], name: str, *, wrap_all: bool = False
) -> Response:
    """With `wrap_all`, flows of other formats are in envelopes too, which keep their labels."""
    paths: set[str] = set()

    def add(archive: zipfile.ZipFile, files: list[tuple[FlowRecord, bytes]]) -> None:
        for flow, content in files:
            path = file_name(flow, content)
            # Some file systems do not tell case apart.
            path = f"{flow.id} {path}" if path.casefold() in paths else path
            paths.add(path.casefold())
            archive.writestr(path, content)

    async def write(file: IO[bytes]) -> None:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            async for files in _converted(core, caller, flows, partial(exported, wrap=wrap_all)):
                await in_turn(caller.tenant, partial(add, archive, files))

    return await zip_download(core, f"{name}.zip", write)


def exported(flow: FlowRecord, content: bytes, *, wrap: bool = False) -> bytes:
    """A Langflow export under the flow's present labels. Other formats stay their own files."""
    if flow.format == "langflow":
        document = parse(content)
        document = {"data": document} if "nodes" in document else document
    elif wrap:
        document = {"data": msgspec.Raw(envelopes.data_holding(content))}
    else:
        return content
    labels = {name: getattr(flow, name) for name in (*_EXPORTED, *_EXPORTED_IF_SET)}
    given = {name: v for name, v in labels.items() if v or name in (*_EXPORTED, *document)}
    kept = {name: value for name, value in document.items() if name not in _OF_ANOTHER_SERVER}
    return msgspec.json.encode({**kept, **given, "id": flow.original_id or flow.id})


def file_name(flow: FlowRecord, content: bytes) -> str:
    return re.sub(r"[^\w ()-]", "_", flow.name) + (".json" if is_json(content) else ".yaml")


def _shown(flow: FlowRecord, data: bytes) -> dict[str, Any]:
    has_webhook = bool(re.search(rb'"id": ?"Webhook-', data))
    extra = {"webhook": has_webhook, "access_type": "PRIVATE", "data": msgspec.Raw(data)}
    return {**msgspec.structs.asdict(flow), "user_id": None, **extra}


def _listed(notes: Mapping[str, dict[str, Any]], flow: FlowRecord, content: bytes) -> bytes:
    data_in = envelopes.data_of if flow.format == "langflow" else envelopes.data_holding
    known_as = flow.original_id if flow.is_pushed else flow.id
    shown = _shown(flow, data_in(content)) | notes.get(flow.id, {})
    return msgspec.json.encode({**shown, "id": known_as})


async def _converted(
    core: Core,
    caller: Caller,
    flows: Sequence[FlowRecord],
    convert: Callable[[FlowRecord, bytes], bytes],
) -> AsyncIterator[list[tuple[FlowRecord, bytes]]]:
    def take(waiting: list[tuple[FlowRecord, bytes]]) -> list[tuple[FlowRecord, bytes]]:
        done, room = [], _BYTES_AT_ONCE
        while waiting and room > 0:
            flow, packed = waiting.pop(0)
            done.append((flow, content := convert(flow, zlib.decompress(packed))))
            room -= len(content)
        return done

    async for waiting in packed_files(core.db, flows):
        while waiting:
            yield await in_turn(caller.tenant, partial(take, waiting))
