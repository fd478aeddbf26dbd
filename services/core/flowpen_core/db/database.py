"""How the stores reach a database. Their queries are plain functions of a connection."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol, TypeVar
from zlib import crc32

from sqlalchemy import Connection, Row, Select, func, select

from flowpen.errors import Conflict

T = TypeVar("T")
Work = Callable[[Connection], T]


class Database(Protocol):
    """Each call raises `Unavailable` while the database is away or full."""

    keeps_order: bool
    """Whether writes are done in the order that they were given."""

    def read(self, work: Work[T]) -> Awaitable[T]: ...

    def read_snapshot(self, work: Work[T]) -> Awaitable[T]:
        """For long work, whose statements must all see one state. Short reads go on meanwhile."""

    async def find(self, query: Select[Any], values: dict[str, Any]) -> Row[Any] | None:
        """Read one small row by its key."""

    def write(self, work: Work[T]) -> Awaitable[T]:
        """Do the work whole or not at all, and answer once it is durable.

        The work may be called more than once, so it must have no effect outside the database. It is
        under way when this returns, awaited or not.
        """

    def write_apart(self, work: Work[T]) -> Awaitable[T]:
        """For statements that each stand alone, on rows that nobody else locks. They are not held
        up by other writes that wait for a lock.
        """

    async def close(self) -> None: ...


def take_turns(connection: Connection, name: str) -> None:
    """Wait for other transactions that have called this with the name. SQLite has only one."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(crc32(name.encode()))))


def conflict() -> Conflict:
    """For a broken constraint. Stores check first, so only a race gets this far."""
    return Conflict("something that this depends on was changed or deleted meanwhile")
