"""The catalog, and the calls of Langflow's component editor, in its shapes.

The editor's calls load the importer, so they import what they need only when they are made.
"""

from collections.abc import Awaitable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict

from flowpen.errors import BadFlow, BadInput, RunError
from flowpen.formats.documents import check_nesting
from flowpen_api.access import Member, Operator, TheCore
from flowpen_api.errors import answer
from flowpen_api.shapes import Body, Json
from flowpen_core.catalog.scan import Scan
from flowpen_core.store.flow_files import in_turn

router = APIRouter(tags=["catalog"])

_STATUS_FIELDS = ("name", "category", "origin", "module", "digest")


class Code(Body):
    # Langflow ignores fields that it does not know, and its editor sends some.
    model_config = ConfigDict(extra="ignore")

    code: str


class EarlierNode(BaseModel):
    model_config = ConfigDict(extra="allow")

    template: dict[str, Any] = {}


class Component(Code):
    frontend_node: EarlierNode | None = None

    @property
    def previous(self) -> dict[str, Any] | None:
        return self.frontend_node.model_dump() if self.frontend_node else None


class ComponentChange(Component):
    template: dict[str, Any]
    field: str
    field_value: Any = None
    tool_mode: bool = False


@router.get("/all")
async def list_components(
    core: TheCore, caller: Member, search: Annotated[str, Query(max_length=200)] = ""
) -> Json:
    return Json(core.catalog.listing(caller.tenant, search))


@router.get("/catalog")
async def read_status(core: TheCore, operator: Operator) -> Json:
    found = await core.catalog.last_scan()
    scan = found or Scan()
    components = [{key: getattr(each, key) for key in _STATUS_FIELDS} for each in scan.components]
    trouble = {"failures": scan.failures, "shadowed": scan.shadowed}
    return Json({"ready": found is not None, "components": components, **trouble})


@router.post("/catalog/reload")
async def reload_catalog(core: TheCore, operator: Operator) -> Json:
    await core.catalog.reload(operator)
    return await read_status(core, operator)


@router.post("/validate/code")
async def validate_code(caller: Member, body: Code) -> Json:
    from flowpen_core.catalog.editing import faults_in

    imports, syntax = await in_turn(
        caller.tenant, lambda: faults_in(body.code, caller.tenant.modules)
    )
    return Json({"imports": {"errors": imports}, "function": {"errors": syntax}})


@router.post("/custom_component")
async def describe_component(core: TheCore, caller: Member, body: Component) -> Json:
    from flowpen_core.catalog.editing import describe

    async def work() -> dict[str, Any]:
        described = await describe(core, caller, body.code, body.previous)
        return {"data": described.form, "type": described.name}

    return await _editors_answer(work())


@router.post("/custom_component/update")
async def update_component(core: TheCore, caller: Member, body: ComponentChange) -> Json:
    from flowpen.formats.langflow.builtin_forms import refreshed_without_code
    from flowpen_core.catalog.editing import refresh

    tool_mode = bool(body.field_value) if body.field == "tool_mode" else body.tool_mode
    change = body.template, body.field, body.field_value, tool_mode
    if not body.code:
        check_nesting([body.template, body.field_value])
        work = partial(refreshed_without_code, *change)
        return await _editors_answer(in_turn(caller.tenant, work))
    return await _editors_answer(refresh(core, caller, body.code, body.previous, *change))


async def _editors_answer(work: Awaitable[Any]) -> Json:
    try:
        return Json(await work)
    except (BadFlow, BadInput, RunError) as error:
        # Langflow's status for code that fails.
        return answer(400, error.problems)
