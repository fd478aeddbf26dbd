"""`flowpen rotate-key`: replaces the key in the data folder, and encrypts all secrets anew."""

import asyncio
import os
from argparse import Namespace

from flowpen.errors import BadInput
from flowpen_core.db.opening import DATABASE_FILE, open_database
from flowpen_core.settings import Settings
from flowpen_core.store.sealing import adopt_key
from flowpen_core.vault import KEY_FILE, Vault, new_key, secret_keys, write_keys


def main(options: Namespace) -> int:
    settings = Settings.from_environment(os.environ)
    if settings.secret_key:
        raise BadInput(
            "the key comes from FLOWPEN_SECRET_KEY: move its value to FLOWPEN_OLD_SECRET_KEYS, set "
            "a new one, and start the server"
        )
    if not (settings.folder / DATABASE_FILE).exists():
        raise BadInput(f"there is no database in {settings.folder}; set FLOWPEN_DATA_DIR")
    asyncio.run(_rotate(settings))
    print(f"All secrets are now encrypted with a new key, in {settings.folder / KEY_FILE}")
    return 0


async def _rotate(settings: Settings) -> None:
    async with open_database(settings) as db:
        # The file holds both keys until the database has changed, so a crash loses nothing.
        keys = [new_key(), *secret_keys(settings)]
        write_keys(settings.folder / KEY_FILE, keys)
        await db.write(lambda connection: adopt_key(connection, Vault(keys)))
        write_keys(settings.folder / KEY_FILE, keys[:1])
