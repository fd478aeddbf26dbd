"""Writes all that a tenant has stored, except its secrets, as a zip archive."""

import asyncio
import zlib
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec
from sqlalchemy import Column, Row, Select, Table, select

from flowpen.errors import NotFound, Unavailable
from flowpen.formats.documents import is_json
from flowpen_core.core import Core
from flowpen_core.db.tables import (
    audit_log,
    chunks,
    conversation_state,
    conversations,
    custom_code,
    editions,
    flow_versions,
    flows,
    messages,
    projects,
    run_events,
    runs,
    turns,
)
from flowpen_core.knowledge.editions import IS_LISTED
from flowpen_core.store.bindings import as_records
from flowpen_core.store.changes import as_dict
from flowpen_core.store.files import FileRecord
from flowpen_core.store.run_rows import OF_A_FLOW, run_of
from flowpen_core.tenant import Tenant

# A row can be tens of megabytes.
_ROWS_AT_ONCE = 20


async def write_archive(core: Core, tenant: Tenant, file: IO[bytes]) -> None:
    summary = {
        "tenant": await core.tenants.record(tenant.id),
        "policy": tenant.policy,
        "limits": tenant.quotas,
        "users": await core.accounts.all(tenant.id),
        "keys": await core.keys.all(tenant.id),
        "providers": await core.providers.all(tenant.id),
        "loans": await core.loans.all(tenant.id),
        "variables": await core.variables.all(tenant.id),
        "tool_providers": await core.tool_providers.all(tenant.id),
        "packages": await core.environments.all(tenant.id),
        "knowledge_bases": tenant.bases,
        "bindings": as_records(tenant.bindings),
    }
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("tenant.json", msgspec.json.encode(summary))
        exporter = _Exporter(core, tenant, archive)
        await exporter.flow_files()
        await exporter.tool_contents()
        await exporter.documents()
        whole = [file for file in await core.files.all(tenant.id) if await exporter.upload(file)]
        archive.writestr("files.jsonl", msgspec.json.Encoder().encode_lines(whole))
        for name, records in (
            ("projects", exporter.records(projects.c.id)),
            ("flows", exporter.records(flows.c.id)),
            ("code", exporter.records(custom_code.c.digest)),
            ("audit", exporter.records(audit_log.c.id)),
            ("chunks", exporter.chunks()),
            ("runs", exporter.runs()),
            ("events", exporter.events()),
            ("messages", exporter.of_sessions(messages)),
            ("state", exporter.of_sessions(conversation_state)),
            ("conversations", exporter.of_sessions(conversations)),
            ("turns", exporter.of_sessions(turns)),
        ):
            with archive.open(f"{name}.jsonl", "w", force_zip64=True) as lines:
                async for record in records:
                    await asyncio.to_thread(lines.write, msgspec.json.encode(record) + b"\n")


class _Exporter:
    def __init__(self, core: Core, tenant: Tenant, archive: ZipFile) -> None:
        self._core = core
        self._tenant_id = tenant.id
        self._archive = archive

    async def flow_files(self) -> None:
        async for flow in self._owned(flows.c.id):
            versions = select(flow_versions).filter_by(flow_id=flow.id)
            async for row in self._rows(versions, flow_versions.c.version):
                content = zlib.decompress(row.content)
                name = f"flows/{flow.id}/{row.version}.{'json' if is_json(content) else 'yaml'}"
                await asyncio.to_thread(self._archive.writestr, name, content)

    async def tool_contents(self) -> None:
        for provider in await self._core.tool_providers.all(self._tenant_id):
            if content := await self._core.tool_providers.content(provider["id"]):
                name = f"tool_providers/{provider['id']}"
                await asyncio.to_thread(self._archive.writestr, name, content)

    async def documents(self) -> None:
        """One that is being replaced has two editions."""
        shown = editions.c["id", "document_id", "knowledge_base_id", "name", "length", "status"]
        query = select(*shown).filter_by(tenant_id=self._tenant_id).where(IS_LISTED)
        whole = []
        async for edition in self._rows(query, editions.c.id):
            with suppress(NotFound), self._archive.open(f"documents/{edition.id}", "w") as entry:
                async for piece in self._core.documents.content(edition.id, edition.length):
                    await asyncio.to_thread(entry.write, piece)
                whole.append(as_dict(edition))
        self._archive.writestr("documents.jsonl", msgspec.json.Encoder().encode_lines(whole))

    async def chunks(self) -> AsyncIterator[Any]:
        query = select(*chunks.c["edition_id", "position", "place", "text"]).join(editions)
        query = query.where(editions.c.tenant_id == self._tenant_id, IS_LISTED)
        async for row in self._rows(query, chunks.c.id):
            yield as_dict(row)

    async def upload(self, file: FileRecord) -> bool:
        """False if it has been deleted meanwhile."""
        try:
            with self._archive.open(f"files/{file.id}", "w") as entry:
                async for piece in self._core.files.content(file):
                    await asyncio.to_thread(entry.write, piece)
        except NotFound:
            if file in await self._core.files.all(self._tenant_id):
                raise Unavailable(f"the file store lacks {file.key}") from None
            return False
        return True

    async def records(self, key: Column[Any]) -> AsyncIterator[Any]:
        async for row in self._owned(key):
            yield as_dict(row)

    async def runs(self) -> AsyncIterator[Any]:
        query = select(runs).filter_by(tenant_id=self._tenant_id).where(OF_A_FLOW)
        async for row in self._rows(query, runs.c.id):
            inputs = msgspec.json.decode(row.request).get("inputs", {})
            yield {**msgspec.structs.asdict(run_of(row)), "inputs": inputs}

    async def events(self) -> AsyncIterator[Any]:
        ids = select(runs.c.id).filter_by(tenant_id=self._tenant_id)
        async for run in self._rows(ids, runs.c.id):
            batches = select(run_events).filter_by(run_id=run.id)
            async for row in self._rows(batches, run_events.c.last_id):
                yield {"run_id": run.id, "events": msgspec.Raw(row.batch)}

    async def of_sessions(self, table: Table) -> AsyncIterator[Any]:
        """All bytes in such a table are JSON."""
        query = select(table).join(flows).where(flows.c.tenant_id == self._tenant_id)
        async for row in self._rows(query, table.c.id):
            values = as_dict(row).items()
            yield {name: msgspec.Raw(v) if isinstance(v, bytes) else v for name, v in values}

    def _owned(self, key: Column[Any]) -> AsyncIterator[Row[Any]]:
        return self._rows(select(key.table).filter_by(tenant_id=self._tenant_id), key)

    async def _rows(self, query: Select[Any], key: Column[Any]) -> AsyncIterator[Row[Any]]:
        """Reads the keys first, so that each page of rows is a quick look-up."""
        all_keys = query.with_only_columns(key).order_by(key)
        keys = await self._core.db.read(lambda connection: connection.scalars(all_keys).all())
        for start in range(0, len(keys), _ROWS_AT_ONCE):
            page = query.where(key.in_(keys[start : start + _ROWS_AT_ONCE])).order_by(key)
            for row in await self._read(page):
                yield row

    async def _read(self, query: Select[Any]) -> list[Row[Any]]:
        return await self._core.db.read(lambda connection: list(connection.execute(query)))
