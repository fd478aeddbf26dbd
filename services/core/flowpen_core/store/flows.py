"""Flows and their versions. A version is the file as it was given, and never changes."""

import re
import zlib
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

import msgspec
from cachetools import LRUCache
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, Row, insert, select, true

from flowpen import formats
from flowpen.errors import BadInput, Conflict, NotFound
from flowpen.formats import Source
from flowpen.formats.embedded_secrets import Cleaned, without_secrets
from flowpen_core.db.database import Database
from flowpen_core.db.tables import OF_A_SESSION, flow_versions, flows, runs
from flowpen_core.ids import FlowId, TenantId, new_id, now
from flowpen_core.prepared import code_in
from flowpen_core.store import space
from flowpen_core.store.changes import Change, as_struct, change
from flowpen_core.store.code import CustomCode, record_code, release_code
from flowpen_core.store.flow_files import Draft, FlowFile, FlowFiles, in_turn
from flowpen_core.store.projects import find_project
from flowpen_core.store.secrets import Variables
from flowpen_core.tenant import Caller

_MAX_NAME_LENGTH = 240
_MAX_DESCRIPTION_LENGTH = 10_000
_ENDPOINT_NAME = re.compile(r"[A-Za-z0-9_-]{1,240}")


class FlowRecord(Struct, frozen=True):
    id: FlowId
    name: str
    description: str
    endpoint_name: str | None
    format: str
    version: int
    created_at: datetime
    updated_at: datetime
    folder_id: str
    """Its project."""
    original_id: str | None
    """The id that its file gave, which finds it too."""
    mcp_enabled: bool
    action_name: str | None
    action_description: str | None
    tags: list[str]
    locked: bool
    is_component: bool


class VersionRecord(Struct):
    version: int
    author: str
    created_at: datetime


class Flows:
    def __init__(self, db: Database, code: CustomCode, variables: Variables) -> None:
        self._db = db
        self._code = code
        self._variables = variables
        self.files = FlowFiles(db)
        self._found: LRUCache[tuple[TenantId, int, str], FlowRecord] = LRUCache(10_000)

    async def get(self, caller: Caller, id_or_endpoint: str) -> FlowRecord:
        key = (caller.tenant.id, caller.tenant.revision, id_or_endpoint)
        record = self._found.get(key)
        if record is None:
            record = await self._db.read(lambda db: find_flow(db, caller.tenant.id, id_or_endpoint))
        if record is None or caller.flow_id not in (None, record.id):
            raise NotFound(f"there is no flow '{id_or_endpoint}'")
        self._found[key] = record
        return record

    async def all(self, caller: Caller, project_id: str | None = None) -> list[FlowRecord]:
        query = select(flows).filter_by(tenant_id=caller.tenant.id).order_by(flows.c.name)
        if project_id:
            query = query.filter_by(folder_id=project_id)
        if caller.flow_id:
            query = query.filter_by(id=caller.flow_id)
        return await self._db.read(lambda db: [_record(row) for row in db.execute(query)])

    async def versions(self, flow: FlowRecord) -> list[VersionRecord]:
        columns = [flow_versions.c[name] for name in VersionRecord.__struct_fields__]
        query = select(*columns).filter_by(flow_id=flow.id).order_by(flow_versions.c.version)
        return await self._db.read(lambda db: [VersionRecord(*row) for row in db.execute(query)])

    async def create(self, caller: Caller, drafts: list[Draft]) -> list[FlowRecord]:
        """Store all the drafts or none. A name that is taken gets a number."""

        def write(change: Change) -> list[FlowRecord]:
            return [self._add_flow(change, caller, draft) for draft in drafts]

        records = await change(self._db, caller, caller.tenant.id, write)
        for record, draft in zip(records, drafts, strict=True):
            self.files.remember(record.id, record.version, draft.file)
        return records

    async def update(
        self, caller: Caller, flow: FlowRecord, labels: dict[str, Any], draft: Draft | None = None
    ) -> FlowRecord:
        """Change what is said about the flow, and add a version if given a draft."""
        _check_labels(labels)

        def write(change: Change) -> FlowRecord:
            if change.row(flows, flow.id).version != flow.version:
                raise Conflict("the flow was changed meanwhile; read it again")
            for column in "name", "endpoint_name":
                if labels.get(column):
                    change.require_free(flows, column, labels[column], besides=flow.id)
            change.update(flows, flow.id, {**_placed(change, labels), "updated_at": now()})
            if draft:
                self._add_version(change, caller, flow.id, flow.version + 1, draft)
            return _record(change.row(flows, flow.id))

        record = await change(self._db, caller, caller.tenant.id, write)
        if draft:
            self.files.remember(record.id, record.version, draft.file)
        return record

    async def draft(
        self, caller: Caller, content: bytes, *, name: str = "", default_name: str = ""
    ) -> Draft:
        """The one way in for a flow file, whichever route it came by."""
        tenant, library = caller.tenant, caller.tenant.library
        clean = partial(without_secrets, content, partial(self._variables.name_for, tenant.id))

        def read(unread: Collection[str] = ()) -> tuple[Cleaned, Source]:
            cleaned = clean(unread)
            return cleaned, formats.load(cleaned.content, library)

        cleaned, source = await in_turn(tenant, read)
        name = name or source.name.strip() or default_name or "Untitled"
        await self._code.admit(caller, code_in(source), name)
        file = await in_turn(tenant, partial(FlowFile.of, source, library))
        if file.prepared.flow.graph.has_code():  # Some of it shows only in the lowered flow.
            await self._code.admit(caller, file.prepared.code, name)
        # Members can read any variable, so a model's key, which no node reads, must not become one.
        if unread := cleaned.secrets.keys() - file.prepared.variable_names:
            cleaned, source = await in_turn(tenant, partial(read, unread))
            file = await in_turn(tenant, partial(FlowFile.of, source, library))
        packed = await in_turn(tenant, partial(zlib.compress, cleaned.content, level=1))
        return Draft(file, packed, name, cleaned.secrets, cleaned.dropped)

    async def copy_of(self, caller: Caller, flow: FlowRecord, version: int) -> Draft:
        draft = await self.draft(caller, await self.files.content(flow.id, version), name=flow.name)
        return replace(draft, is_copy=True, labels={"folder_id": flow.folder_id})

    async def delete(self, caller: Caller, flow: FlowRecord) -> None:
        def write(change: Change) -> None:
            its_code, _ = _in_use(change, flows.c.id == flow.id)
            for table in runs, *OF_A_SESSION, flow_versions:
                space.delete_rows(
                    change.connection, change.tenant_id, table, table.c.flow_id == flow.id
                )
            change.audit("flow.deleted", id=flow.id, name=change.delete(flows, flow.id).name)
            code, variables = _in_use(change, true())
            release_code(change, in_use=code, just_deleted=its_code)
            self._variables.release(change, in_use=variables)

        await change(self._db, caller, caller.tenant.id, write)

    def _add_flow(self, change: Change, caller: Caller, draft: Draft) -> FlowRecord:
        source, flow_id = draft.file.source, FlowId(new_id())
        endpoint = None if draft.is_copy else source.endpoint_name or None
        labels = {"name": draft.name, "description": source.description, "endpoint_name": endpoint}
        _check_labels(labels)
        labels["name"] = change.free(flows, "name", draft.name, " ({})")
        labels["endpoint_name"] = endpoint and change.free(flows, "endpoint_name", endpoint, "-{}")
        labels = _placed(change, {"folder_id": change.tenant_id, **labels, **draft.labels})
        change.insert(
            flows, id=flow_id, **labels, format=source.format, version=1, updated_at=now()
        )
        self._add_version(change, caller, flow_id, 1, draft)
        return _record(change.row(flows, flow_id))

    def _add_version(
        self, change: Change, caller: Caller, flow_id: FlowId, version: int, draft: Draft
    ) -> None:
        code = draft.file.prepared.code
        vouched: set[str] = set()
        if caller.role == "admin" and not draft.is_copy:
            # Editing a flow does not approve the code that a member had put in it.
            query = select(flow_versions.c.code_uses).filter_by(
                flow_id=flow_id, version=version - 1
            )
            earlier = {use["digest"] for use in change.connection.scalar(query) or ()}
            vouched = {use.digest for use in code} - earlier
        record_code(change, caller.tenant, code, draft.name, vouched)
        self._variables.adopt(change, caller.tenant, draft.secrets)
        size = space.require(change.connection, caller.tenant, len(draft.packed))
        row = {"flow_id": flow_id, "version": version, "author": caller.name, "created_at": now()}
        row |= {"content": draft.packed, "size": size, "code_uses": msgspec.to_builtins(list(code))}
        row["variables"] = sorted(draft.file.prepared.variable_names)
        change.connection.execute(insert(flow_versions), row)
        change.update(flows, flow_id, {"version": version, "format": draft.file.source.format})
        change.audit("flow.saved", id=flow_id, version=version)


def _record(row: Row[Any]) -> FlowRecord:
    return as_struct(row, FlowRecord)


def _placed(change: Change, labels: dict[str, Any]) -> dict[str, Any]:
    if "folder_id" not in labels:
        return labels
    project = find_project(change.connection, change.tenant_id, labels["folder_id"])
    return {**labels, "folder_id": project.id}


def _in_use(change: Change, which: ColumnElement[bool]) -> tuple[set[str], set[str]]:
    """The hashes of the code, and the names of the variables, in all versions of these flows."""
    query = select(*flow_versions.c["code_uses", "variables"]).join(flows)
    rows = change.connection.execute(
        query.where(flows.c.tenant_id == change.tenant_id, which)
    ).all()
    code = {use["digest"] for row in rows for use in row.code_uses}
    return code, {name for row in rows for name in row.variables}


def find_flow(connection: Connection, tenant_id: TenantId, name: str) -> FlowRecord | None:
    for column in flows.c.id, flows.c.endpoint_name:
        query = select(flows).where(flows.c.tenant_id == tenant_id, column == name)
        if row := connection.execute(query).first():
            return _record(row)
    return None


def _check_labels(labels: dict[str, Any]) -> None:
    name, description = labels.get("name", "-"), labels.get("description", "")
    if not 0 < len(name.strip()) <= _MAX_NAME_LENGTH:
        raise BadInput(f"a flow's name has 1 to {_MAX_NAME_LENGTH} characters")
    if len(description) > _MAX_DESCRIPTION_LENGTH:
        raise BadInput(f"a flow's description has at most {_MAX_DESCRIPTION_LENGTH:,} characters")
    if (endpoint := labels.get("endpoint_name")) and not _ENDPOINT_NAME.fullmatch(endpoint):
        raise BadInput("an endpoint name has only letters, digits, '-' and '_'")
