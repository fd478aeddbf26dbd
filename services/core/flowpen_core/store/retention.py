"""Deletes what is too old, or no longer wanted, a little at a time so that runs go on meanwhile."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from functools import partial

import msgspec
from sqlalchemy import ColumnElement, Connection, Table, select

from flowpen_core.db.database import Database
from flowpen_core.db.tables import OF_A_SESSION, audit_log, flows, runs, tenants
from flowpen_core.ids import FlowId, TenantId, first_id_at, now
from flowpen_core.quotas import Quotas
from flowpen_core.store import space

AUDIT_KEPT_FOR = timedelta(days=365)
"""No tenant can shorten this, or an admin could hide what they did."""

_ROWS_AT_ONCE = 200
# Each search passes again over the rows that stay, so there should be few.
_FOUND_AT_ONCE = 50_000

Filters = Mapping[str, str | list[str]]
"""By column, the value that a row must have, or those that it may."""


async def expire_all(db: Database) -> None:
    query = select(tenants.c.id, tenants.c.quotas)
    for tenant in await db.read(lambda connection: connection.execute(query).all()):
        await expire(db, tenant.id, msgspec.convert(tenant.quotas, Quotas))


async def expire(db: Database, tenant_id: TenantId, quotas: Quotas) -> None:
    """A run's events go with it."""
    cutoff = now() - quotas.kept_for
    old = (runs.c.id < first_id_at(cutoff)) & (runs.c.finished_at < cutoff)
    await _delete(db, tenant_id, runs, (runs.c.tenant_id == tenant_id) & old)
    past = audit_log.c.at < now() - AUDIT_KEPT_FOR
    await _delete(db, tenant_id, audit_log, (audit_log.c.tenant_id == tenant_id) & past)


async def delete_history(
    db: Database,
    tenant_id: TenantId,
    flow_id: FlowId,
    filters: Filters,
    tables: Iterable[Table] = OF_A_SESSION,
) -> None:
    """Conversations, with their turns, messages and state."""
    for table in tables:
        await _delete(db, tenant_id, table, matching(table, flow_id, filters))


def matching(table: Table, flow_id: FlowId, filters: Filters) -> ColumnElement[bool]:
    which = table.c.flow_id == flow_id
    for column, value in filters.items():
        which &= table.c[column].in_([value] if isinstance(value, str) else value)
    return which


async def delete_bulk(db: Database, tenant_id: TenantId, only: Sequence[FlowId] = ()) -> None:
    """The ended runs and the messages of some flows, or a tenant, about to be deleted."""
    owned = select(flows.c.id).filter_by(tenant_id=tenant_id)
    owned = owned.where(flows.c.id.in_(only)) if only else owned
    await _delete(db, tenant_id, runs, runs.c.flow_id.in_(owned) & runs.c.finished_at.is_not(None))
    for table in OF_A_SESSION:
        await _delete(db, tenant_id, table, table.c.flow_id.in_(owned))


async def _delete(
    db: Database, tenant_id: TenantId, table: Table, which: ColumnElement[bool]
) -> None:
    def find(connection: Connection) -> list[str]:
        return list(connection.scalars(select(table.c.id).where(which).limit(_FOUND_AT_ONCE)))

    delete = partial(space.delete_rows, tenant_id=tenant_id, table=table)
    while ids := await db.read_snapshot(find):
        for start in range(0, len(ids), _ROWS_AT_ONCE):
            await db.write(
                partial(delete, which=table.c.id.in_(ids[start : start + _ROWS_AT_ONCE]))
            )
