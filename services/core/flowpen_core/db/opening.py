"""Opens the database that the settings name, with today's tables."""

import fcntl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext
from pathlib import Path

from flowpen.errors import Unavailable
from flowpen_core.db import migrate
from flowpen_core.db.database import Database
from flowpen_core.db.sqlite import SqliteDatabase
from flowpen_core.settings import Settings

DATABASE_FILE = "flowpen.db"


@asynccontextmanager
async def open_database(
    settings: Settings, *, beside_server: bool = False
) -> AsyncIterator[Database]:
    """`beside_server` is for a command that touches no run."""
    settings.check_for_serving()
    if not settings.database_url:
        folder = settings.made_folder()
        with nullcontext() if beside_server else _sole_use_of(folder):
            async with upgraded(SqliteDatabase(folder / DATABASE_FILE)) as db:
                yield db
        return
    from flowpen_core.db.postgres import PostgresDatabase

    postgres = PostgresDatabase(settings.database_url, settings.database_connections)
    await postgres.check()
    async with upgraded(postgres) as db:
        yield db


@asynccontextmanager
async def upgraded(db: Database) -> AsyncIterator[Database]:
    try:
        await db.write(migrate.upgrade)
        yield db
    finally:
        await db.close()


@contextmanager
def _sole_use_of(folder: Path) -> Iterator[None]:
    """A second server would take the first one's runs for lost."""
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Unavailable(f"another Flowpen server is using {folder}") from None
        yield
