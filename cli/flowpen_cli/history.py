"""Keeps the conversations of `flowpen run`, in a database of its own beside the server's."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from sqlalchemy import Connection, insert, select

from flowpen.host import ChatMessage, HistoryRequest
from flowpen_core.db.opening import upgraded
from flowpen_core.db.sqlite import SqliteDatabase
from flowpen_core.db.tables import flows, tenants
from flowpen_core.ids import FlowId, now
from flowpen_core.store.conversation_state import read_state, write_state
from flowpen_core.store.keys import OPERATOR
from flowpen_core.store.messages import add_messages, newest_messages
from flowpen_core.store.tenants import add_tenant
from flowpen_worker.conversation import Conversation


@asynccontextmanager
async def stored_conversation(
    folder: Path, flow_id: FlowId, session_id: str
) -> AsyncIterator[Conversation]:
    async with upgraded(SqliteDatabase(folder / "cli.db")) as db:

        async def load(request: HistoryRequest) -> list[ChatMessage]:
            return await db.read(lambda each: newest_messages(each, flow_id, "", request))

        await db.write(lambda connection: _set_up(connection, flow_id))
        conversation = Conversation(load)
        conversation.state = await db.read(lambda each: read_state(each, flow_id, "", session_id))
        yield conversation

        def keep(connection: Connection) -> None:
            add_messages(connection, flow_id, "", conversation.said)
            write_state(connection, flow_id, "", session_id, conversation.changed_state)

        await db.write(keep)


def _set_up(connection: Connection, flow_id: FlowId) -> None:
    """Messages belong to a flow, and flows to a tenant."""
    if connection.scalar(select(flows.c.id).filter_by(id=flow_id)) is None:
        tenant_id = connection.scalar(select(tenants.c.id))
        tenant_id = tenant_id or add_tenant(connection, OPERATOR, "local").id
        row = {"id": flow_id, "tenant_id": tenant_id, "name": flow_id, "description": ""}
        row["folder_id"] = tenant_id  # Its default project.
        times = {"created_at": now(), "updated_at": now()}
        connection.execute(insert(flows), {**row, **times, "format": "", "version": 0})
