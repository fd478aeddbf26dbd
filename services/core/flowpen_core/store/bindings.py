"""What a tenant has put in the place of the things that other tools' exports only name."""

from typing import Any

from sqlalchemy import Connection, delete

from flowpen.errors import NotFound
from flowpen_core.db.database import Database
from flowpen_core.db.tables import bindings
from flowpen_core.ids import TenantId
from flowpen_core.store.changes import Change, change, owned_rows
from flowpen_core.tenant import Bound, Caller

# All of them are held in the tenant's snapshot.
MAX_BINDINGS = 2_000


class Bindings:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def put(self, admin: Caller, kind: str, name: str, bound: Bound) -> None:
        def write(change: Change) -> None:
            _remove(change, kind, name)
            change.require_room(bindings, MAX_BINDINGS)
            change.insert(bindings, kind=kind, name=name, target=bound.to, model=bound.model)
            change.audit("binding.saved", kind=kind, name=name, to=bound.to)

        await change(self._db, admin, admin.tenant.id, write)

    async def delete(self, admin: Caller, kind: str, name: str) -> None:
        def write(change: Change) -> None:
            if not _remove(change, kind, name):
                raise NotFound(f"the {kind} '{name}' is not bound")
            change.audit("binding.deleted", kind=kind, name=name)

        await change(self._db, admin, admin.tenant.id, write)


def snapshot(connection: Connection, tenant_id: TenantId) -> dict[tuple[str, str], Bound]:
    rows = owned_rows(connection, tenant_id, bindings)
    return {(row.kind, row.name): Bound(row.target, row.model) for row in rows}


def as_records(bound: dict[tuple[str, str], Bound]) -> list[dict[str, Any]]:
    return [
        {"kind": kind, "name": name, "to": each.to, "model": each.model}
        for (kind, name), each in bound.items()
    ]


def _remove(change: Change, kind: str, name: str) -> int:
    this = delete(bindings).filter_by(tenant_id=change.tenant_id, kind=kind, name=name)
    return change.connection.execute(this).rowcount
