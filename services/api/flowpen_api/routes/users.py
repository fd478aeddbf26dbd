"""A tenant's people."""

from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field

from flowpen_api.access import Anyone, ManagedTenant, TheCore
from flowpen_api.shapes import Body, Json
from flowpen_core.tenant import Role

router = APIRouter(prefix="/tenants/{tenant_id}/users", tags=["users"])


class RoleChange(Body):
    role: Role


class NewUser(RoleChange):
    email: Annotated[
        str, Field(max_length=200, pattern=r"^[^@\s\x00-\x1f\x7f]+@[^@\s\x00-\x1f\x7f]+$")
    ]


@router.post("", status_code=201)
async def invite_user(core: TheCore, actor: Anyone, tenant: ManagedTenant, body: NewUser) -> Json:
    return Json(await core.accounts.invite(actor, tenant.id, body.email, body.role), 201)


@router.get("")
async def list_users(core: TheCore, tenant: ManagedTenant) -> Json:
    return Json(await core.accounts.all(tenant.id))


@router.post("/{user_id}/invitation")
async def invite_again(core: TheCore, actor: Anyone, tenant: ManagedTenant, user_id: str) -> Json:
    return Json(await core.accounts.invite_again(actor, tenant.id, user_id))


@router.patch("/{user_id}")
async def change_role(
    core: TheCore, actor: Anyone, tenant: ManagedTenant, user_id: str, body: RoleChange
) -> Json:
    return Json(await core.accounts.set_role(actor, tenant.id, user_id, body.role))


@router.delete("/{user_id}", status_code=204)
async def remove_user(
    core: TheCore, actor: Anyone, tenant: ManagedTenant, user_id: str
) -> Response:
    await core.accounts.remove(actor, tenant.id, user_id)
    return Response(status_code=204)
