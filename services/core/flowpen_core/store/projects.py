"""Projects group a tenant's flows. The default one has the tenant's own id, and always exists."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, insert, select

from flowpen.errors import Conflict, NotFound
from flowpen_core.db.database import Database
from flowpen_core.db.tables import flows, projects
from flowpen_core.ids import FlowId, TenantId, new_id, now
from flowpen_core.store import space
from flowpen_core.store.changes import Change, as_struct, change, owned_row, owned_rows
from flowpen_core.tenant import Caller

MAX_PROJECTS = 1_000
DEFAULT_PROJECT = "Starter Project"  # Langflow's clients know it by this name.


class Project(Struct, frozen=True):
    id: str
    name: str
    description: str
    original_id: str | None
    """The id that it had where it was exported, which finds it too."""
    created_at: datetime


class Projects:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def get(self, caller: Caller, project_id: str) -> Project:
        return await self._db.read(lambda db: find_project(db, caller.tenant.id, project_id))

    async def all(self, caller: Caller) -> list[Project]:
        """Oldest first, so the default one leads."""
        rows = await self._db.read(lambda db: owned_rows(db, caller.tenant.id, projects))
        return [as_struct(row, Project) for row in rows]

    async def create(
        self, caller: Caller, labels: dict[str, Any], holding: Sequence[FlowId] = ()
    ) -> Project:
        """A name that is taken gets a number. The flows move in from where they are."""

        def write(change: Change) -> Project:
            project = add_project(change, caller, labels)
            _move_in(change, project.id, holding)
            return project

        return await change(self._db, caller, caller.tenant.id, write)

    async def update(
        self, caller: Caller, project: Project, labels: dict[str, Any], holding: Sequence[FlowId]
    ) -> Project:
        def write(change: Change) -> Project:
            old = change.row(projects, project.id)
            if "name" in labels:
                change.require_free(projects, "name", labels["name"], besides=project.id)
            space.count(change.connection, change.tenant_id, -old.size)
            size = _room_for(change, caller, labels.get("description", old.description))
            change.update(projects, project.id, {**labels, "size": size})
            _move_in(change, project.id, holding)
            change.audit("project.changed", id=project.id)
            return as_struct(change.row(projects, project.id), Project)

        return await change(self._db, caller, caller.tenant.id, write)

    async def delete(self, caller: Caller, project: Project) -> None:
        """For one that has been emptied."""

        def write(change: Change) -> None:
            if change.is_taken(flows, "folder_id", project.id):
                raise Conflict("a flow was added to the project meanwhile")
            size = change.delete(projects, project.id).size
            space.count(change.connection, change.tenant_id, -size)
            change.audit("project.deleted", id=project.id, name=project.name)

        await change(self._db, caller, caller.tenant.id, write)


def add_default_project(connection: Connection, tenant_id: TenantId) -> None:
    row = {"id": tenant_id, "tenant_id": tenant_id, "name": DEFAULT_PROJECT, "description": ""}
    connection.execute(insert(projects), row | {"size": 0, "created_at": now()})


def add_project(change: Change, caller: Caller, labels: dict[str, Any]) -> Project:
    change.require_room(projects, MAX_PROJECTS)
    row = {"id": new_id(), "description": "", **labels}
    row["name"] = change.free(projects, "name", labels["name"], " ({})")
    change.insert(projects, **row, size=_room_for(change, caller, row["description"]))
    change.audit("project.created", id=row["id"], name=row["name"])
    return as_struct(change.row(projects, row["id"]), Project)


def find_project(connection: Connection, tenant_id: TenantId, project_id: str) -> Project:
    try:
        return as_struct(owned_row(connection, tenant_id, projects, project_id), Project)
    except NotFound:
        query = select(projects).filter_by(tenant_id=tenant_id, original_id=project_id)
        if row := connection.execute(query).first():
            return as_struct(row, Project)
        raise


def _room_for(change: Change, caller: Caller, description: str) -> int:
    return space.require(change.connection, caller.tenant, len(description.encode()))


def _move_in(change: Change, project_id: str, flow_ids: Sequence[FlowId]) -> None:
    for flow_id in flow_ids:
        change.update(flows, flow_id, {"folder_id": project_id})
