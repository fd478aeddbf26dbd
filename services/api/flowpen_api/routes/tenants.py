"""Tenants, with their keys, policy and limits."""

from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field

from flowpen_api.access import Anyone, ManagedTenant, Operator, TheCore
from flowpen_api.shapes import Body, Json, Name
from flowpen_core.tenant import Caller, Role

router = APIRouter(tags=["tenants"])


class NewTenant(Body):
    name: Annotated[Name, Field(pattern=r"^[^/\p{Cc}]*$")]


class NewKey(Body):
    name: Name
    role: Role
    flow_id: Name | None = None


class PolicyChange(Body):
    allow_custom_components: bool | None = None
    custom_component_admin_only: bool | None = None


class ServerPolicyChange(PolicyChange):
    allow_components_paths_override: bool | None = None


class LimitsChange(Body):
    run_timeout_s: Annotated[float, Field(gt=0, le=86_400)] | None = None
    memory_mb: Annotated[int, Field(ge=32, le=1_000_000)] | None = None
    max_processes: Annotated[int, Field(ge=4, le=100_000)] | None = None
    max_concurrent_runs: Annotated[int, Field(ge=1, le=100_000)] | None = None
    max_queued_runs: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    egress_allow: Annotated[list[Name], Field(max_length=1_000)] | None = None


@router.get("/whoami")
async def who_am_i(actor: Anyone) -> Json:
    if not isinstance(actor, Caller):
        return Json({"name": actor.name, "role": "operator", "tenant": None})
    tenant = {"id": actor.tenant.id, "name": actor.tenant.name}
    return Json({"name": actor.name, "role": actor.role, "tenant": tenant})


@router.post("/tenants", status_code=201)
async def create_tenant(core: TheCore, operator: Operator, body: NewTenant) -> Json:
    return Json(await core.tenants.create(operator, body.name), 201)


@router.get("/tenants")
async def list_tenants(core: TheCore, operator: Operator) -> Json:
    return Json(await core.tenants.all())


@router.get("/tenants/{tenant_id}")
async def read_tenant(tenant: ManagedTenant) -> Json:
    shown = {"id": tenant.id, "name": tenant.name, "policy": tenant.policy, "limits": tenant.quotas}
    return Json(shown)


@router.post("/tenants/{tenant_id}/keys", status_code=201)
async def create_key(core: TheCore, actor: Anyone, tenant: ManagedTenant, body: NewKey) -> Json:
    return Json(await core.keys.create(actor, tenant.id, body.name, body.role, body.flow_id), 201)


@router.get("/tenants/{tenant_id}/keys")
async def list_keys(core: TheCore, tenant: ManagedTenant) -> Json:
    return Json(await core.keys.all(tenant.id))


@router.delete("/tenants/{tenant_id}/keys/{key_id}", status_code=204)
async def revoke_key(core: TheCore, actor: Anyone, tenant: ManagedTenant, key_id: str) -> Response:
    await core.keys.revoke(actor, tenant.id, key_id)
    return Response(status_code=204)


@router.patch("/tenants/{tenant_id}/policy")
async def change_policy(
    core: TheCore, actor: Anyone, tenant: ManagedTenant, body: PolicyChange
) -> Json:
    return Json(await core.tenants.change_policy(actor, tenant.id, body.given()))


@router.patch("/tenants/{tenant_id}/limits")
async def change_limits(
    core: TheCore, operator: Operator, tenant: ManagedTenant, body: LimitsChange
) -> Json:
    return Json(await core.tenants.change_quotas(operator, tenant.id, body.given()))


@router.get("/policy")
async def read_server_policy(core: TheCore, operator: Operator) -> Json:
    return Json(await core.tenants.server_policy())


@router.patch("/policy")
async def change_server_policy(core: TheCore, operator: Operator, body: ServerPolicyChange) -> Json:
    return Json(await core.tenants.change_server_policy(operator, body.given()))
