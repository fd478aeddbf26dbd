"""Fills a server's database with copies of rows that real runs have left."""

import sqlite3
import time
from contextlib import closing
from uuid import UUID

from bench.systems import Flowpen

_IDS = {"runs": "id", "run_events": "run_id", "turns": "id"}


def copy_rows(server: Flowpen, table: str, count: int, *, own_sessions: bool = True) -> None:
    """Copies the table's first row. Copy `n` belongs to the same run and session in each table."""
    server.stop()
    with closing(sqlite3.connect(server.home / "data/flowpen.db")) as db, db:
        db.execute("PRAGMA cache_size = -500000")
        names = [name for _, name, *_ in db.execute(f"PRAGMA table_info({table})")]
        values = {name: f'first."{name}"' for name in names}
        if "id" in values:
            values["id"] = "NULL"
        if table in _IDS:
            values[_IDS[table]] = f"'{_PREFIX}' || printf('%012x', n)"
        if own_sessions and "session_id" in values:
            values["session_id"] = "printf('session-%08d', n)"
        db.execute(
            f"WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies LIMIT ?) "
            f"INSERT INTO {table} SELECT {', '.join(values.values())} "
            f"FROM copies, (SELECT * FROM {table} LIMIT 1) AS first",
            [count],
        )


# That of an id made an hour ago.
_PREFIX = str(UUID(bytes=int((time.time() - 3600) * 1000).to_bytes(6) + bytes(10)))[:24]
