"""Copies a whole SQLite database into an empty PostgreSQL one, in the caller's transaction."""

from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, Table, create_engine, func, insert, select, text

from flowpen.errors import Conflict
from flowpen_core.db.tables import metadata, tenants

# A row can be tens of megabytes.
_ROWS_AT_ONCE = 200


def copy_all(path: Path, target: Connection) -> dict[str, int]:
    """Returns how many rows each table has."""
    if target.scalar(select(func.count()).select_from(tenants)):
        raise Conflict("the PostgreSQL database has been used already; move into a new one")
    target.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
    engine = create_engine(URL.create("sqlite", database=str(path)), poolclass=NullPool)
    with engine.connect() as source:
        return {table.name: _copy(table, source, target) for table in metadata.sorted_tables}


def _copy(table: Table, source: Connection, target: Connection) -> int:
    count = 0
    for rows in source.execute(select(table)).mappings().partitions(_ROWS_AT_ONCE):
        target.execute(insert(table), [dict(row) for row in rows])
        count += len(rows)
    if count and (serial := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        target.execute(select(func.setval(sequence, func.max(serial))))
    return count
