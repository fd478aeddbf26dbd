"""The values that a flow keeps for a conversation. They belong to it as its messages do."""

from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection, delete, insert, select

from flowpen_core.db.database import take_turns
from flowpen_core.db.tables import conversation_state as table
from flowpen_core.ids import FlowId
from flowpen_core.store.space import size_of

KEPT_FILES = "$files"
"""Beside the flow's values: the stored files in them that a caller gave to an earlier run."""


def with_kept_files(
    found: dict[str, Any], changed: dict[str, Any], kept: list[str], given: Sequence[str]
) -> dict[str, Any]:
    """What to write. A flow can put any id into its state, so only those it was given count."""
    own = {name: value for name, value in changed.items() if name != KEPT_FILES}
    if not (own and given):
        return own
    whole = msgspec.json.encode(found | own)
    held = [each for each in dict.fromkeys(given) if each.encode() in whole]
    return own if held == kept else own | {KEPT_FILES: held}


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
