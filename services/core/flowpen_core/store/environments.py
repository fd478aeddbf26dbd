"""Package environments. Their archives are in the database, where every worker can reach them."""

from collections.abc import AsyncGenerator
from datetime import timedelta
from itertools import count
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Row, insert, select, update

from flowpen.errors import Conflict, Problem, RunError
from flowpen.packages import Contents
from flowpen_core.db.database import Database
from flowpen_core.db.tables import environment_parts, environments, runs, tool_providers
from flowpen_core.ids import TenantId, new_id, now
from flowpen_core.packages import OWN, Environment, PackageList
from flowpen_core.run import WORKER_LOST
from flowpen_core.store import space
from flowpen_core.store.changes import Change, change
from flowpen_core.tenant import Actor, Caller, Tenant

_REPLACED_FOR = timedelta(minutes=10)
"""A run that was admitted just before may still have to load it."""
_SUBMITTED_WITHIN = timedelta(minutes=1)

_INSTALLER = Actor("", "the installer")
_WITHDRAWN = "the packages were changed or deleted meanwhile"
_C = environments.c
_IS_OWN = _C.tool_provider_id.is_(None)

Record = dict[str, Any]


class Environments:
    """A row is `installing`, then `ready` or `failed`, and `replaced` once another is ready."""

    def __init__(self, db: Database) -> None:
        self._db = db

    async def all(self, tenant_id: TenantId) -> list[Record]:
        query = (
            select(environments, tool_providers.c.name, runs.c.status.label("run_status"))
            .outerjoin(tool_providers, tool_providers.c.id == _C.tool_provider_id)
            .outerjoin(runs, runs.c.id == _C.run_id)
            .where(_C.tenant_id == tenant_id, _C.status != "replaced")
            .order_by(_C.created_at)
        )
        return await self._db.read(lambda db: list(map(_record, db.execute(query))))

    async def draft(self, admin: Caller, wanted: PackageList, provider_id: str = OWN) -> str:
        """A new list takes the place of one that has failed, or that is still being installed."""

        def write(change: Change) -> str:
            if provider_id == OWN:
                remove(change, _IS_OWN & _C.status.in_(("installing", "failed")))
                named = [each.partition(" --hash")[0] for each in wanted.requirements]
                change.audit("packages.changed", requirements=named, programs=wanted.programs)
            size = space.require(change.connection, admin.tenant, len(msgspec.json.encode(wanted)))
            row = {"id": new_id(), "status": "installing", "log": "", "size": size}
            listed = msgspec.to_builtins(wanted)
            change.insert(environments, tool_provider_id=provider_id or None, wanted=listed, **row)
            return str(row["id"])

        return await change(self._db, admin, admin.tenant.id, write)

    async def note(self, environment_id: str, **values: str) -> bool:
        """Keeps its `log` or its `run_id`. False if it has been withdrawn."""
        statement = update(environments).filter_by(id=environment_id).values(values)
        return bool(await self._db.write(lambda db: db.execute(statement).rowcount))

    async def add_part(self, tenant: Tenant, environment_id: str, number: int, part: bytes) -> None:
        def write(connection: Connection) -> None:
            size = space.require(connection, tenant, len(part))
            grow = update(environments).filter_by(id=environment_id, status="installing")
            if not connection.execute(grow.values(size=_C.size + size)).rowcount:
                raise Conflict(_WITHDRAWN)
            row = {"environment_id": environment_id, "number": number, "content": part}
            connection.execute(insert(environment_parts), row)

        await self._db.write(write)

    async def publish(self, tenant_id: TenantId, built: Environment) -> None:
        def write(change: Change) -> None:
            query = select(_C.tool_provider_id).filter_by(id=built.id, status="installing")
            if not (row := change.connection.execute(query).first()):
                raise Conflict(_WITHDRAWN)
            earlier = update(environments).filter_by(
                tenant_id=tenant_id, tool_provider_id=row.tool_provider_id, status="ready"
            )
            change.connection.execute(earlier.values(status="replaced", changed_at=now()))
            values = {"digest": built.digest, "contents": msgspec.to_builtins(built.contents)}
            change.update(environments, built.id, values | {"status": "ready", "changed_at": now()})
            change.audit(
                "packages.installed", digest=built.digest, installed=built.contents.installed
            )

        await change(self._db, _INSTALLER, tenant_id, write)

    async def fail(self, tenant_id: TenantId, environment_id: str, problem: Problem) -> None:
        await self._db.write(lambda db: _fail(db, tenant_id, environment_id, problem))

    async def delete_own(self, admin: Caller) -> None:
        def write(change: Change) -> None:
            if remove(change, _IS_OWN):
                change.audit("packages.deleted")

        await change(self._db, admin, admin.tenant.id, write)

    async def archive(self, tenant_id: TenantId, environment_id: str) -> AsyncGenerator[bytes]:
        whole = select(_C.id).filter_by(tenant_id=tenant_id, id=environment_id)
        parts = select(environment_parts.c.content).where(
            environment_parts.c.environment_id.in_(whole)
        )
        for number in count():
            if not (part := await self._value(parts.where(environment_parts.c.number == number))):
                break
            yield part
        if not await self._value(whole):
            raise RunError(_WITHDRAWN, code="missing_package")

    async def sweep(self) -> None:
        """Gives back the space of those that were replaced, or whose installer was lost."""

        def write(connection: Connection) -> None:
            old = (_C.status == "replaced") & (_C.changed_at < now() - _REPLACED_FOR)
            for row in connection.execute(select(_C.id, _C.tenant_id).where(old)).all():
                space.delete_rows(connection, row.tenant_id, environments, _C.id == row.id)
            query = select(environments, runs.c.status.label("run_status"))
            query = query.outerjoin(runs, runs.c.id == _C.run_id).where(_C.status == "installing")
            for row in filter(_is_lost, connection.execute(query).all()):
                _fail(connection, row.tenant_id, row.id, WORKER_LOST)

        await self._db.write(write)

    async def _value(self, query: Any) -> Any:
        return await self._db.read(lambda connection: connection.scalar(query))


def snapshot(connection: Connection, tenant_id: TenantId) -> dict[str, Environment]:
    query = select(*_C["id", "tool_provider_id", "digest", "contents"])
    return {
        row.tool_provider_id or OWN: Environment(
            row.id, row.digest, msgspec.convert(row.contents, Contents)
        )
        for row in connection.execute(query.filter_by(tenant_id=tenant_id, status="ready"))
    }


def remove(change: Change, which: ColumnElement[bool]) -> int:
    own = _C.tenant_id == change.tenant_id
    return space.delete_rows(change.connection, change.tenant_id, environments, own & which)


def _fail(connection: Connection, tenant_id: TenantId, row_id: str, problem: Problem) -> None:
    space.count(connection, tenant_id, 0)  # As every change does, it locks the tenant first.
    query = select(_C.size, _C.wanted).filter_by(id=row_id, status="installing")
    if row := connection.execute(query).first():
        size = space.size_of(msgspec.json.encode(row.wanted))
        space.count(connection, tenant_id, size - row.size)
        connection.execute(environment_parts.delete().filter_by(environment_id=row_id))
        values = {"status": "failed", "size": size, "changed_at": now()}
        error = {"code": problem.code, "message": problem.message}
        connection.execute(update(environments).filter_by(id=row_id).values(error=error, **values))


def _is_lost(row: Row[Any]) -> bool:
    """Whether the run that should install it has ended without a word."""
    if row.status != "installing" or row.run_status in ("queued", "running"):
        return False
    return bool(row.run_id) or row.created_at < now() - _SUBMITTED_WITHIN


def _record(row: Row[Any]) -> Record:
    contents = row.contents or {}
    lost = {"code": WORKER_LOST.code, "message": "its installer stopped; try again"}
    return {
        "id": row.id,
        "plugin": row.name,
        **row.wanted,
        "status": "failed" if _is_lost(row) else row.status,
        "error": lost if _is_lost(row) else row.error,
        "log": row.log.splitlines(),
        "digest": row.digest,
        **{name: contents.get(name) for name in ("python", "installed", "unpacked_bytes")},
        "stored_bytes": row.size,
        "created_at": row.created_at,
    }
