"""Named values that belong to the server as a whole."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from flowpen_core.db.database import take_turns
from flowpen_core.db.tables import server_state


def get(connection: Connection, name: str) -> Any:
    return connection.scalar(select(server_state.c.value).where(server_state.c.name == name))


def put(connection: Connection, name: str, value: Any) -> None:
    take_turns(connection, name)
    connection.execute(delete(server_state).where(server_state.c.name == name))
    connection.execute(insert(server_state), {"name": name, "value": value})


def forget(connection: Connection, prefix: str, is_stale: Callable[[Any], bool]) -> None:
    rows = connection.execute(select(server_state).where(server_state.c.name.startswith(prefix)))
    for name in [row.name for row in rows if is_stale(row.value)]:
        connection.execute(delete(server_state).where(server_state.c.name == name))
