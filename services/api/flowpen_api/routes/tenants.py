"""Tenants and their limits: the operator's work."""

from datetime import date, timedelta
from functools import partial
from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Response
from pydantic import Field

from flowpen_api.access import Anyone, ManagedTenant, Operator, TheCore
from flowpen_api.downloads import zip_download
from flowpen_api.shapes import Body, Json, Name
from flowpen_core import removal
from flowpen_core.ids import now
from flowpen_core.store import audit, retention, usage
from flowpen_core.tenant_archive import write_archive

router = APIRouter(tags=["tenants"])

Days = Annotated[float, Field(gt=0, le=3_650)]
Before = Annotated[int | None, Query(ge=1, lt=2**63, description="The previous page's last id.")]
PageSize = Annotated[int, Query(ge=1, le=1_000)]


class NewTenant(Body):
    name: Annotated[Name, Field(pattern=r"^[^/\x00-\x1f\x7f]*$")]


class TenantChange(Body):
    suspended: bool


class LimitsChange(Body):
    run_timeout_s: Annotated[float, Field(gt=0, le=86_400)] | None = None
    memory_mb: Annotated[int, Field(ge=32, le=1_000_000)] | None = None
    max_processes: Annotated[int, Field(ge=4, le=100_000)] | None = None
    packages_mb: Annotated[int, Field(ge=1, le=100_000)] | None = None
    max_concurrent_runs: Annotated[int, Field(ge=1, le=100_000)] | None = None
    max_queued_runs: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    max_requests_per_s: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    max_stored_mb: Annotated[int, Field(ge=1, le=2**32)] | None = None
    max_retention_days: Days | None = None
    egress_allow: Annotated[list[Name], Field(max_length=1_000)] | None = None
    public_web: bool | None = None


class RetentionChange(Body):
    retention_days: Days | None


@router.post("/tenants", status_code=201)
async def create_tenant(core: TheCore, operator: Operator, body: NewTenant) -> Json:
    return Json(await core.tenants.create(operator, body.name), 201)


@router.get("/tenants")
async def list_tenants(core: TheCore, operator: Operator) -> Json:
    return Json(await core.tenants.all())


@router.get("/tenants/{tenant_id}")
async def read_tenant(core: TheCore, tenant: ManagedTenant) -> Json:
    record = msgspec.structs.asdict(await core.tenants.record(tenant.id))
    return Json({**record, "policy": tenant.policy, "limits": tenant.quotas})


@router.patch("/tenants/{tenant_id}")
async def change_tenant(
    core: TheCore, operator: Operator, tenant: ManagedTenant, body: TenantChange
) -> Json:
    if body.suspended:
        await removal.suspend_tenant(core, operator, tenant)
    else:
        await core.tenants.suspend(operator, tenant.id, suspended=False)
    return await read_tenant(core, tenant)


@router.delete("/tenants/{tenant_id}", status_code=204)
async def delete_tenant(core: TheCore, operator: Operator, tenant: ManagedTenant) -> Response:
    await removal.delete_tenant(core, operator, tenant)
    return Response(status_code=204)


@router.get("/tenants/{tenant_id}/export")
async def export_tenant(core: TheCore, operator: Operator, tenant: ManagedTenant) -> Response:
    answer = await zip_download(core, f"{tenant.id}.zip", partial(write_archive, core, tenant))
    await audit.record(core.db, operator, tenant.id, "tenant.exported")
    return answer


@router.patch("/tenants/{tenant_id}/limits")
async def change_limits(
    core: TheCore, operator: Operator, tenant: ManagedTenant, body: LimitsChange
) -> Json:
    return Json(await core.tenants.change_quotas(operator, tenant.id, body.given()))


@router.patch("/tenants/{tenant_id}/retention")
async def change_retention(
    core: TheCore, actor: Anyone, tenant: ManagedTenant, body: RetentionChange
) -> Json:
    quotas = await core.tenants.change_quotas(actor, tenant.id, body.model_dump())
    await retention.expire(core.db, tenant.id, quotas)
    return Json({"retention_days": quotas.kept_for / timedelta(days=1)})


@router.get("/tenants/{tenant_id}/usage")
async def read_usage(
    core: TheCore, tenant: ManagedTenant, first: date | None = None, last: date = date.max
) -> Json:
    return Json(await usage.between(core.db, tenant.id, first or _start_of_month(), last))


@router.get("/usage")
async def read_all_usage(
    core: TheCore, operator: Operator, first: date | None = None, last: date = date.max
) -> Json:
    return Json(await usage.between(core.db, None, first or _start_of_month(), last))


@router.get("/tenants/{tenant_id}/audit")
async def read_audit_log(
    core: TheCore, tenant: ManagedTenant, before: Before = None, limit: PageSize = 100
) -> Json:
    return Json(await audit.newest_entries(core.db, tenant.id, before, limit))


@router.get("/audit")
async def read_whole_audit_log(
    core: TheCore, operator: Operator, before: Before = None, limit: PageSize = 100
) -> Json:
    return Json(await audit.newest_entries(core.db, None, before, limit))


def _start_of_month() -> date:
    return now().date().replace(day=1)
