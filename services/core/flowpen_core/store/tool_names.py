"""The name of each flow as a tool.

It is stored, since one worked out afresh would pass to another flow when its own was deleted.
"""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from cachetools import LRUCache
from sqlalchemy import Connection, Row, select, update

from flowpen.tools.names import valid_name
from flowpen_core.db.database import Database, take_turns
from flowpen_core.db.tables import flows
from flowpen_core.ids import FlowId, TenantId
from flowpen_core.tenant import Tenant

RESUME = "resume_run"
"""The server's own tool."""

_COLUMNS = flows.c["id", "name", "action_name", "tool_name"]


class ToolNames:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._known: LRUCache[TenantId, tuple[int, dict[str, FlowId]]] = LRUCache(1_000)

    async def of(self, tenant: Tenant) -> Mapping[str, FlowId]:
        """Of all its flows. One that is new or was renamed gets its name now."""
        revision, names = self._known.get(tenant.id, (-1, {}))
        if revision < tenant.revision:
            rows = await self._db.read(partial(_rows, tenant_id=tenant.id))
            if len(names := _kept(rows)) < len(rows):
                names = await self._db.write(partial(_give, tenant_id=tenant.id))
            self._known[tenant.id] = tenant.revision, names
        return names


def _rows(connection: Connection, tenant_id: TenantId) -> list[Row[Any]]:
    query = select(*_COLUMNS).filter_by(tenant_id=tenant_id).order_by(flows.c.id)
    return list(connection.execute(query))


def _kept(rows: list[Row[Any]]) -> dict[str, FlowId]:
    return {row.tool_name: row.id for row in rows if row.tool_name in _choices(row)}


def _give(connection: Connection, tenant_id: TenantId) -> dict[str, FlowId]:
    take_turns(connection, f"tool names {tenant_id}")
    names = _kept(rows := _rows(connection, tenant_id))
    for row in rows:
        if names.get(row.tool_name) != row.id:
            *wished, own = _choices(row)
            name = next((each for each in wished if each not in names and each != RESUME), own)
            connection.execute(update(flows).filter_by(id=row.id).values(tool_name=name))
            names[name] = row.id
    return names


def _choices(row: Row[Any]) -> tuple[str, ...]:
    """The first is what Langflow would call it, if that is in ASCII."""
    words = re.sub(r"[\s_-]+", "_", re.sub(r"[^\w\s-]", "", row.name)).strip("_").lower()
    wish = valid_name(row.action_name or words or row.name)
    return wish, f"{wish[:56]}_{row.id[-6:]}", f"{wish[:26]}_{row.id}"
