"""Puts a tenant's own models, tools, flows and knowledge in the place of those that files name."""

from typing import Literal

from fastapi import APIRouter, Response

from flowpen.errors import BadInput
from flowpen_api.access import Admin, Member, TheCore
from flowpen_api.shapes import Body, Json, Name, OptionalName
from flowpen_core.store.bindings import as_records
from flowpen_core.tenant import Bound

router = APIRouter(tags=["bindings"])

Kind = Literal["model", "tool", "flow", "knowledge"]


class NewBinding(Body):
    kind: Kind
    name: Name
    to: Name
    model: OptionalName = ""


@router.put("/bindings")
async def bind(core: TheCore, admin: Admin, body: NewBinding) -> Json:
    if body.model and body.kind != "model":
        raise BadInput("only a binding of the kind 'model' takes `model`")
    await core.bindings.put(admin, body.kind, body.name, Bound(body.to, body.model))
    return Json(body.model_dump())


@router.get("/bindings")
async def list_bindings(member: Member) -> Json:
    return Json(as_records(member.tenant.bindings))


@router.delete("/bindings", status_code=204)
async def unbind(core: TheCore, admin: Admin, kind: Kind, name: str) -> Response:
    await core.bindings.delete(admin, kind, name)
    return Response(status_code=204)
