"""The values that a flow keeps for a conversation. They belong to it as its messages do."""

from typing import Any

import msgspec
from sqlalchemy import Connection, delete, insert, select

from flowpen_core.db.database import take_turns
from flowpen_core.db.tables import conversation_state as table
from flowpen_core.ids import FlowId
from flowpen_core.store.space import size_of


def read_state(
    connection: Connection, flow_id: FlowId, owner: str, session_id: str
) -> dict[str, Any]:
    query = select(table.c.name, table.c.value)
    rows = connection.execute(query.filter_by(flow_id=flow_id, owner=owner, session_id=session_id))
    return {name: msgspec.json.decode(value) for name, value in rows}


def write_state(
    connection: Connection, flow_id: FlowId, owner: str, session_id: str, changed: dict[str, Any]
) -> int:
    """Returns by how many bytes it has grown."""
    if not changed:
        return 0
    take_turns(connection, f"state of {flow_id} {session_id!a}")
    key = {"flow_id": flow_id, "owner": owner, "session_id": session_id}
    old = delete(table).filter_by(**key).where(table.c.name.in_(changed))
    freed = sum(connection.scalars(old.returning(table.c.size)))
    values = {name: msgspec.json.encode(value) for name, value in changed.items()}
    rows = [key | {"name": name, "value": v, "size": size_of(v)} for name, v in values.items()]
    connection.execute(insert(table), rows)
    return sum(map(size_of, values.values())) - freed
