"""Policy on custom code, and the review of that code."""

from fastapi import APIRouter

from flowpen_api.access import Anyone, ManagedTenant, Operator, TheCore
from flowpen_api.shapes import Body, Json

router = APIRouter(tags=["policy"])


class PolicyChange(Body):
    allow_custom_components: bool | None = None
    custom_component_admin_only: bool | None = None


class ServerPolicyChange(PolicyChange):
    allow_components_paths_override: bool | None = None


@router.get("/policy")
async def read_server_policy(core: TheCore, operator: Operator) -> Json:
    return Json(await core.tenants.server_policy())


@router.get("/policy/ceiling")
async def read_server_ceiling(core: TheCore, operator: Operator) -> Json:
    """The loosest policy that the server's settings allow."""
    return Json(core.settings.policy)


@router.patch("/policy")
async def change_server_policy(core: TheCore, operator: Operator, body: ServerPolicyChange) -> Json:
    return Json(await core.tenants.change_server_policy(operator, body.given()))


@router.post("/policy/preview")
async def preview_server_policy(
    core: TheCore, operator: Operator, body: ServerPolicyChange
) -> Json:
    stopped = []
    for tenant_id, policy in (await core.tenants.policies_after(body.given())).items():
        stopped += await core.code.stopped_by(policy, await core.tenants.get(tenant_id))
    return Json(stopped)


@router.get("/tenants/{tenant_id}/policy")
async def read_policy(tenant: ManagedTenant) -> Json:
    return Json(tenant.policy)


@router.get("/tenants/{tenant_id}/policy/ceiling")
async def read_ceiling(core: TheCore, tenant: ManagedTenant) -> Json:
    """The loosest policy that the operator allows."""
    return Json(await core.tenants.server_policy())


@router.patch("/tenants/{tenant_id}/policy")
async def change_policy(
    core: TheCore, actor: Anyone, tenant: ManagedTenant, body: PolicyChange
) -> Json:
    return Json(await core.tenants.change_policy(actor, tenant.id, body.given()))


@router.post("/tenants/{tenant_id}/policy/preview")
async def preview_policy(core: TheCore, tenant: ManagedTenant, body: PolicyChange) -> Json:
    policy = await core.tenants.policy_after(tenant, body.given())
    return Json(await core.code.stopped_by(policy, tenant))


@router.get("/tenants/{tenant_id}/code")
async def list_code(core: TheCore, tenant: ManagedTenant, approved: bool | None = None) -> Json:
    return Json(await core.code.all(tenant, approved=approved))


@router.get("/tenants/{tenant_id}/code/{digest}")
async def review_code(core: TheCore, tenant: ManagedTenant, digest: str) -> Json:
    return Json(await core.code.review(tenant.id, digest))


@router.put("/tenants/{tenant_id}/code/{digest}/approval")
async def approve_code(core: TheCore, actor: Anyone, tenant: ManagedTenant, digest: str) -> Json:
    await core.code.decide(actor, tenant.id, digest, approve=True)
    return await review_code(core, tenant, digest)


@router.delete("/tenants/{tenant_id}/code/{digest}/approval")
async def withdraw_approval(
    core: TheCore, actor: Anyone, tenant: ManagedTenant, digest: str
) -> Json:
    await core.code.decide(actor, tenant.id, digest, approve=False)
    return await review_code(core, tenant, digest)
