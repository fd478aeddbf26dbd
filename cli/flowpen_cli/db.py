"""`flowpen db`: upgrades the database, or moves an installation from SQLite to PostgreSQL."""

import asyncio
import os
from argparse import Namespace
from pathlib import Path

from msgspec.structs import replace
from sqlalchemy import Connection

from flowpen.errors import BadInput, NotFound
from flowpen_core.db.copying import copy_all
from flowpen_core.db.opening import DATABASE_FILE, open_database
from flowpen_core.settings import Settings
from flowpen_core.store.files import FOLDER, Files
from flowpen_core.store.sealing import adopt_key, is_set_up
from flowpen_core.vault import KEY_FILE, Vault, secret_keys


def main(options: Namespace) -> int:
    settings = Settings.from_environment(os.environ)
    asyncio.run(_move(settings) if options.action == "move" else _upgrade(settings))
    return 0


async def _upgrade(settings: Settings) -> None:
    async with open_database(settings) as db:
        # Setting up is left to the first start, which shows the keys that it makes.
        if await db.read(is_set_up):
            vault = Vault(secret_keys(settings))
            await db.write(lambda connection: adopt_key(connection, vault))
    print("The database is up to date.")


async def _move(settings: Settings) -> None:
    path, key_file = settings.folder / DATABASE_FILE, settings.folder / KEY_FILE
    if not settings.database_url:
        raise BadInput("set FLOWPEN_DATABASE_URL to the PostgreSQL database to move to")
    if not path.exists():
        raise BadInput(f"there is no database in {settings.folder}; set FLOWPEN_DATA_DIR")
    settings.check_for_serving()
    vault = Vault(
        secret_keys(settings) + (key_file.read_text().split() if key_file.exists() else [])
    )
    # Opening the source also keeps its server from starting meanwhile.
    async with (
        open_database(replace(settings, database_url="", redis_url="")) as source,
        open_database(settings) as target,
    ):
        # The files go first, so that a move that fails can be tried again.
        await _copy_files(Files(source, settings), settings.folder / FOLDER)

        def write(connection: Connection) -> dict[str, int]:
            counts = copy_all(path, connection)
            adopt_key(connection, vault)
            return counts

        counts = await target.write(write)
    moved = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    print(f"Moved to PostgreSQL: {moved}.\n{path} is no longer used; keep it as a backup.")


async def _copy_files(files: Files, folder: Path) -> None:
    """A file that is not in the folder must be in the store already."""
    for file in await files.all(None):
        if (path := folder / file.key).exists():
            with path.open("rb") as content:
                await files.blobs.put(file.key, content)
        elif file.length:
            try:
                await files.blobs.read(file.key, 0, 1)
            except NotFound:
                raise NotFound(f"{path} is missing, and is not in the file store either") from None
