"""The audit log. A change writes its own line, in the same transaction."""

from datetime import datetime
from typing import Any

from msgspec import Struct
from sqlalchemy import select

from flowpen_core.db.database import Database
from flowpen_core.db.tables import audit_log
from flowpen_core.ids import TenantId
from flowpen_core.store.changes import as_struct, audit
from flowpen_core.tenant import Actor


class AuditEntry(Struct):
    id: int
    tenant_id: TenantId | None
    at: datetime
    actor: str
    actor_key_id: str
    action: str
    details: dict[str, Any]


async def record(db: Database, actor: Actor, tenant_id: TenantId, action: str) -> None:
    """For an act that changes nothing."""
    await db.write(lambda connection: audit(connection, actor, tenant_id, action, {}))


async def newest_entries(
    db: Database, tenant_id: TenantId | None, before: int | None, limit: int
) -> list[AuditEntry]:
    """Of one tenant, or of all and of the server itself."""
    query = select(audit_log).order_by(audit_log.c.id.desc()).limit(limit)
    if tenant_id:
        query = query.filter_by(tenant_id=tenant_id)
    if before:
        query = query.where(audit_log.c.id < before)
    rows = await db.read(lambda connection: connection.execute(query).all())
    return [as_struct(row, AuditEntry) for row in rows]
