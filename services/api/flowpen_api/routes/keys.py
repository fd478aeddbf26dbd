"""A tenant's API keys."""

from fastapi import APIRouter, Response
from pydantic import AwareDatetime

from flowpen_api.access import Anyone, ManagedTenant, TheCore
from flowpen_api.shapes import Body, Json, Name
from flowpen_core.tenant import Role

router = APIRouter(prefix="/tenants/{tenant_id}/keys", tags=["keys"])


class Expiry(Body):
    expires_at: AwareDatetime | None = None


class NewKey(Expiry):
    name: Name
    role: Role
    flow_id: Name | None = None


@router.post("", status_code=201)
async def create_key(core: TheCore, actor: Anyone, tenant: ManagedTenant, body: NewKey) -> Json:
    return Json(await core.keys.create(actor, tenant.id, **body.model_dump()), 201)


@router.get("")
async def list_keys(core: TheCore, tenant: ManagedTenant) -> Json:
    return Json(await core.keys.all(tenant.id))


@router.post("/{key_id}/replace")
async def replace_key(
    core: TheCore, actor: Anyone, tenant: ManagedTenant, key_id: str, body: Expiry | None = None
) -> Json:
    return Json(
        await core.keys.replace(actor, tenant.id, key_id, body.expires_at if body else None)
    )


@router.delete("/{key_id}", status_code=204)
async def revoke_key(core: TheCore, actor: Anyone, tenant: ManagedTenant, key_id: str) -> Response:
    await core.keys.revoke(actor, tenant.id, key_id)
    return Response(status_code=204)
