"""Suspends or deletes things that may have runs under way."""

from collections.abc import Sequence

from sqlalchemy import select, true

from flowpen.errors import Conflict
from flowpen_core.core import Core
from flowpen_core.db.tables import OF_A_SESSION, conversations, runs, turns
from flowpen_core.first_start import DEFAULT_TENANT
from flowpen_core.ids import FlowId
from flowpen_core.knowledge.editions import discard
from flowpen_core.store import retention
from flowpen_core.store.projects import Project
from flowpen_core.store.retention import Filters
from flowpen_core.store.run_rows import of_flow, of_tenant
from flowpen_core.tenant import Actor, Caller, Tenant

_FLOWS_AT_ONCE = 100


async def delete_flows(core: Core, caller: Caller, ids: Sequence[FlowId]) -> None:
    for start in range(0, len(ids), _FLOWS_AT_ONCE):
        some = ids[start : start + _FLOWS_AT_ONCE]
        await core.runs.cancel_all(runs.c.flow_id.in_(some))
        await retention.delete_bulk(core.db, caller.tenant.id, some)
        await core.files.delete_all(caller.tenant.id, some)
        await core.flows.delete(caller, some)


async def delete_project(core: Core, caller: Caller, project: Project) -> None:
    """With its flows, as in Langflow."""
    if project.id == caller.tenant.id:
        raise Conflict("the default project can be renamed, but not deleted")
    await delete_flows(core, caller, [flow.id for flow in await core.flows.all(caller, project.id)])
    await core.projects.delete(caller, project)


async def delete_conversations(
    core: Core, caller: Caller, flow_id: FlowId, filters: Filters, *, keep_open: bool = False
) -> None:
    """Their turns end first, or one that is under way would write to them again."""
    theirs = select(turns.c.id).where(retention.matching(turns, flow_id, filters))
    await core.runs.cancel_all(of_flow(flow_id) & runs.c.id.in_(theirs))
    tables = [table for table in OF_A_SESSION if not (keep_open and table is conversations)]
    await retention.delete_history(core.db, caller.tenant.id, flow_id, filters, tables)


async def suspend_tenant(core: Core, operator: Actor, tenant: Tenant) -> None:
    await core.tenants.suspend(operator, tenant.id, suspended=True)
    await core.runs.cancel_all(of_tenant(tenant.id))


async def delete_tenant(core: Core, operator: Actor, tenant: Tenant) -> None:
    if tenant.name == DEFAULT_TENANT:
        raise Conflict(f"the tenant '{DEFAULT_TENANT}' can be suspended, but not deleted")
    await suspend_tenant(core, operator, tenant)
    await retention.delete_bulk(core.db, tenant.id)
    await discard(core.db, tenant.id, true())
    await core.files.delete_all(tenant.id)
    await core.tenants.delete(operator, tenant)
