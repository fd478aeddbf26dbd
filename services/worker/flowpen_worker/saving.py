"""Serves a run that saves files. It reaches only those that its flow saved for the same owner."""

import io

from flowpen.errors import NotFound, RunError, Unavailable
from flowpen.files import File, ReadSaved, SaveFile, media_type_of
from flowpen_core.store.files import Files
from flowpen_worker.assignment import Assignment


async def serve(files: Files, run: Assignment, request: ReadSaved | SaveFile) -> File | None:
    if not run.prepared.has_component("write_file"):
        raise RunError("the flow has no node that saves files", code="protocol_error")
    caller, name = run.as_caller(), request.name
    if isinstance(request, ReadSaved):
        if not (found := await files.last_saved(caller, run.flow_id, name)):
            return None
        try:
            data = b"".join([piece async for piece in files.content(found)])
        except (NotFound, Unavailable):
            if await files.last_saved(caller, run.flow_id, name) == found:
                raise
            return await serve(files, run, request)  # Another run replaced it meanwhile.
        return File(name, media_type_of(name), data, found.id)
    content = io.BytesIO(request.data)
    if not request.replaces:
        saved = await files.add(caller, name, content, run.flow_id)
    else:
        old = await files.last_saved(caller, run.flow_id, name)
        is_same = old and old.id == request.replaces
        if not (
            old and is_same and (new := await files.replace(caller, old, content, run.flow_id))
        ):
            return None
        saved = new
    run.files = [*run.files, saved.id]
    return File(name, media_type_of(name), id=saved.id, size=saved.length)
