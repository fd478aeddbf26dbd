"""How the stores reach a database. Their queries are plain functions of a connection."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol, TypeVar

from sqlalchemy import Connection, Row, Select

T = TypeVar("T")
Work = Callable[[Connection], T]


class Database(Protocol):
    def read(self, work: Work[T]) -> Awaitable[T]: ...

    async def find(self, query: Select[Any], values: dict[str, Any]) -> Row[Any] | None:
        """Read one small row by its key."""

    def write(self, work: Work[T]) -> Awaitable[T]:
        """Do the work whole or not at all, and answer once it is durable.

        The work may be called more than once, so it must have no effect outside the database.
        It is under way when this returns, awaited or not, and writes commit in the order given.
        """
