"""Reads flow files, and keeps the results for the versions that are in use."""

import asyncio
import hashlib
import zlib
from dataclasses import dataclass
from typing import Any

import msgspec
from cachetools import LRUCache
from sqlalchemy import select

from flowpen import formats
from flowpen.errors import NotFound
from flowpen.formats import Source
from flowpen_core.db.database import Database
from flowpen_core.db.tables import flow_versions
from flowpen_core.ids import FlowId
from flowpen_core.prepared import PreparedFlow

# Measured as the size of the lowered flows in JSON. In memory they take about ten times that.
_CACHE_BYTES = 16 * 1024 * 1024


@dataclass(frozen=True)
class FlowFile:
    source: Source
    prepared: PreparedFlow
    weight: int

    @classmethod
    async def read(cls, content: bytes) -> "FlowFile":
        def read() -> FlowFile:
            source = formats.load(content)
            flow = source.lower()
            return cls(source, PreparedFlow(flow), len(msgspec.json.encode(flow)))

        return await asyncio.to_thread(read)


class FlowFiles:
    """Versions never change, so nothing here goes stale."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._files: LRUCache[tuple[FlowId, int], FlowFile] = LRUCache(
            _CACHE_BYTES, getsizeof=lambda file: min(file.weight, _CACHE_BYTES // 4)
        )
        self._tweaked: LRUCache[tuple[FlowId, int, bytes], PreparedFlow] = LRUCache(64)

    def remember(self, flow_id: FlowId, version: int, file: FlowFile) -> None:
        self._files[flow_id, version] = file

    async def content(self, flow_id: FlowId, version: int) -> bytes:
        query = select(flow_versions.c.content).filter_by(flow_id=flow_id, version=version)
        packed = await self._db.read(lambda connection: connection.scalar(query))
        if packed is None:
            raise NotFound(f"the flow has no version {version}")
        return zlib.decompress(packed)

    async def get(self, flow_id: FlowId, version: int) -> FlowFile:
        file = self._files.get((flow_id, version))
        if file is None:
            file = await FlowFile.read(await self.content(flow_id, version))
            self.remember(flow_id, version, file)
        return file

    async def prepared(self, flow_id: FlowId, version: int, tweaks: dict[str, Any]) -> PreparedFlow:
        file = await self.get(flow_id, version)
        if not tweaks:
            return file.prepared
        # Clients tend to send the same tweaks each time, and the worker asks again after the API.
        key = (flow_id, version, hashlib.sha256(msgspec.json.encode(tweaks)).digest())
        if (prepared := self._tweaked.get(key)) is None:
            prepared = PreparedFlow(file.source.lower(tweaks))
            if len(msgspec.json.encode(prepared.flow)) < _CACHE_BYTES // 64:
                self._tweaked[key] = prepared
        return prepared


def pack(content: bytes) -> bytes:
    return zlib.compress(content, level=1)
