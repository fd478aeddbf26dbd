"""Projects, at Langflow's paths and in its shapes."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Response
from pydantic import ConfigDict, Field

from flowpen_api.access import Member, TheCore
from flowpen_api.shapes import Body, Json, Name
from flowpen_core import removal
from flowpen_core.core import Core
from flowpen_core.ids import FlowId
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


@router.get("/{project_id}")
async def read_project(core: TheCore, caller: Member, project_id: str) -> Json:
    project = await core.projects.get(caller, project_id)
    return Json({**_shown(caller, project), "flows": await core.flows.all(caller, project.id)})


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


def _shown(caller: Caller, project: Project) -> dict[str, Any]:
    is_default = project.id == caller.tenant.id
    return {**msgspec.structs.asdict(project), "parent_id": None, "is_default": is_default}
