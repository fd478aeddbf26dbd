"""Projects, at Langflow's paths and in its shapes."""

import re
from functools import partial
from pathlib import PurePosixPath
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import ConfigDict, Field, ValidationError
from starlette.datastructures import UploadFile

from flowpen.errors import BadInput, NotFound
from flowpen.formats import parse
from flowpen_api.access import Member, TheCore
from flowpen_api.langflow.flows import Paging, archive_of, listing
from flowpen_api.langflow.uploads import UPLOADS, store_upload
from flowpen_api.shapes import Body, Json, Name
from flowpen_api.transfers import FORM_BYTES
from flowpen_core import removal
from flowpen_core.core import Core
from flowpen_core.flow_archives import MAX_UNPACKED_BYTES, is_archive
from flowpen_core.ids import FlowId
from flowpen_core.store.flow_files import in_turn
from flowpen_core.store.flow_labels import as_uuid
from flowpen_core.store.flow_lists import Wanted, find_flows
from flowpen_core.store.projects import Project
from flowpen_core.tenant import Caller

router = APIRouter(prefix="/projects", tags=["projects"])

Description = Annotated[str, Field(max_length=10_000)]
FlowIds = Annotated[list[str], Field(max_length=1_000)]


class ProjectChange(Body):
    # Langflow's clients send back all that they were given.
    model_config = ConfigDict(extra="ignore")

    name: Name | None = None
    description: Description | None = None
    flows: FlowIds | None = None
    flows_list: FlowIds | None = None

    def labels(self) -> dict[str, Any]:
        return self.model_dump(include={"name", "description"}, exclude_none=True)

    async def flow_ids(self, core: Core, caller: Caller) -> list[FlowId]:
        named = [*(self.flows or ()), *(self.flows_list or ())]
        return [(await core.flows.get(caller, each)).id for each in named]


class NewProject(ProjectChange):
    name: Name


@router.post("/", status_code=201)
async def create_project(core: TheCore, caller: Member, body: NewProject) -> Json:
    project = await core.projects.create(caller, body.labels(), await body.flow_ids(core, caller))
    return Json(_shown(caller, project), 201)


@router.get("/")
async def list_projects(core: TheCore, caller: Member) -> Json:
    return Json([_shown(caller, project) for project in await core.projects.all(caller)])


@router.post("/upload/", status_code=201, max_body_size=MAX_UNPACKED_BYTES + FORM_BYTES)
async def upload_project(core: TheCore, caller: Member, request: Request) -> Response:
    """The form's `file`, or the body itself: a zip archive, or JSON with a list of `flows`."""
    async with UPLOADS.of(caller.tenant.id):
        content, name = await _sent_file(request)
        labels = await in_turn(caller.tenant, partial(_labels_of, content, name))
        return await store_upload(core, caller, content, name, new_project=labels)


@router.get("/download/{project_id}")
async def download_project(core: TheCore, caller: Member, project_id: str) -> Response:
    project = await core.projects.get(caller, project_id)
    flows = await core.flows.all(caller, project.id)
    return await archive_of(core, caller, flows, project.name.replace("/", "_"), wrap_all=True)


@router.get("/{project_id}")
async def read_project(
    core: TheCore,
    caller: Member,
    project_id: str,
    paging: Annotated[Paging, Depends()],
    search: Annotated[str, Query(max_length=240)] = "",
    is_component: bool = False,
    is_flow: bool = False,
) -> Response:
    project = await core.projects.get(caller, project_id)
    shown, is_paged = _shown(caller, project), bool(paging.page or paging.size)
    kind = is_component if is_component != is_flow else None
    wanted = Wanted(project.id, search, kind, **paging.window if is_paged else {})
    flows, total = await find_flows(core.db, caller, wanted)

    def around(items: Any) -> dict[str, Any]:
        if is_paged:
            return {"folder": shown, "flows": paging.around(items, total)}
        return {**shown, "flows": items}

    return listing(core, caller, flows, around)


@router.put("/{project_id}")
async def put_project(core: TheCore, caller: Member, project_id: str, body: NewProject) -> Json:
    """Makes it if it is not there, so that a project can keep the id that it had elsewhere."""
    try:
        await core.projects.get(caller, project_id := as_uuid(project_id) or project_id)
    except NotFound:
        if not as_uuid(project_id):
            raise
        labels, holding = body.labels() | {"original_id": project_id}, body.flow_ids(core, caller)
        return Json(_shown(caller, await core.projects.create(caller, labels, await holding)), 201)
    return await change_project(core, caller, project_id, body)


@router.patch("/{project_id}")
async def change_project(
    core: TheCore, caller: Member, project_id: str, body: ProjectChange
) -> Json:
    project, holding = await core.projects.get(caller, project_id), body.flow_ids(core, caller)
    return Json(
        _shown(caller, await core.projects.update(caller, project, body.labels(), await holding))
    )


@router.delete("/{project_id}", status_code=204)
async def delete_project(core: TheCore, caller: Member, project_id: str) -> Response:
    await removal.delete_project(core, caller, await core.projects.get(caller, project_id))
    return Response(status_code=204)


async def _sent_file(request: Request) -> tuple[bytes, str]:
    if not request.headers.get("content-type", "").lower().startswith("multipart/"):
        return await request.body(), ""
    async with request.form(max_files=1) as form:
        if not isinstance(file := form.get("file"), UploadFile):
            raise BadInput("the form has no `file`")
        return await file.read(), file.filename or ""


def _labels_of(content: bytes, file_name: str) -> dict[str, Any]:
    # Langflow names its download for the moment and the project.
    name = re.sub(r"^\d{8}_\d{6}_(.+)_flows$", r"\1", PurePosixPath(file_name).stem)
    document = {} if is_archive(content) else parse(content)
    said = document if isinstance(document, dict) else {}
    name = said.get("folder_name") or name or "Imported Project"
    try:
        return NewProject(name=name, description=said.get("folder_description")).labels()
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(
            f"the project's {first['loc'][0]}: {first['msg']}" if first["loc"] else first["msg"]
        ) from None


def _shown(caller: Caller, project: Project) -> dict[str, Any]:
    is_default = project.id == caller.tenant.id
    return {**msgspec.structs.asdict(project), "parent_id": None, "is_default": is_default}
