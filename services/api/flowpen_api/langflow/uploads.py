"""Brings in the flows of an upload, all or none, and says what each still needs."""

from dataclasses import replace
from functools import partial
from typing import Any

from msgspec import structs
from starlette.responses import Response

from flowpen.errors import Problem, Refusal
from flowpen_api.langflow.flows import checked, listing, notes_on
from flowpen_core.core import Core
from flowpen_core.flow_archives import flow_files_in, is_archive
from flowpen_core.store.flow_files import Draft, in_turn
from flowpen_core.tenant import Caller
from flowpen_core.turns import Turns

UPLOADS = Turns()
"""A small archive can fill much memory, so a tenant's uploads are read one at a time."""


async def store_upload(
    core: Core,
    caller: Caller,
    content: bytes,
    file_name: str = "",
    *,
    folder_id: str | None = None,
    new_project: dict[str, Any] | None = None,
    allow_unfinished: bool = False,
) -> Response:
    """A whole project comes in even if some of its flows cannot run here."""
    allow_unfinished = allow_unfinished or bool(new_project) or is_archive(content)
    make = partial(core.flows.draft, allow_unfinished=allow_unfinished)
    drafts = []
    for file in await in_turn(caller.tenant, partial(flow_files_in, content, file_name)):
        try:
            drafts.append(await make(caller, file.content, default_name=file.stem))
        except Refusal as error:
            if file.place:
                type(error).raise_for(_at(file.place, each) for each in error.problems)
            raise
    drafts = await placed(core, caller, drafts, folder_id)
    stored = await core.flows.create(caller, drafts, new_project)
    # The flows may need each other, and the variables that they brought.
    caller = replace(caller, tenant=await core.tenants.newest(caller.tenant.id))
    notes: dict[str, dict[str, Any]] = {}
    for flow, draft in zip(stored, drafts, strict=True):
        shown, check = notes_on(draft), await checked(core, caller, flow)
        if draft.original_id and not flow.original_id:
            message = f"the id {draft.original_id} still leads to the flow that had it first"
            shown["warnings"] = [*shown.get("warnings", ()), Problem("id_taken", message)]
        notes[flow.id] = shown | {key: check[key] for key in ("runnable", "problems", "needs")}
    return listing(core, caller, stored, notes=notes, status=201)


async def placed(
    core: Core, caller: Caller, drafts: list[Draft], folder_id: str | None = None
) -> list[Draft]:
    """A file from another server names a project that is not here, and goes to the default."""
    if folder_id:
        return [draft.labelled(folder_id=folder_id) for draft in drafts]
    if not any("folder_id" in draft.labels for draft in drafts):
        return drafts
    here = {id for each in await core.projects.all(caller) for id in (each.id, each.original_id)}
    return [
        each
        if each.labels.get("folder_id", "") in here
        else each.labelled(folder_id=caller.tenant.id)
        for each in drafts
    ]


def _at(place: str, problem: Problem) -> Problem:
    return structs.replace(problem, message=f"{problem.message} (in {place})")
