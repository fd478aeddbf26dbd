"""Gives `run` and `check` the lfx set, from the database that a server would use."""

from collections.abc import AsyncGenerator

from flowpen_core.db.opening import DATABASE_FILE, open_database
from flowpen_core.ids import SERVER_TENANT
from flowpen_core.packages import Environment
from flowpen_core.settings import Settings
from flowpen_core.store.environments import Environments
from flowpen_core.store.lfx_set import LfxCache


async def installed(settings: Settings) -> Environment | None:
    if not (settings.database_url or (settings.folder / DATABASE_FILE).exists()):
        return None
    async with open_database(settings, beside_server=True) as db:
        return await db.read(LfxCache().current)


async def archive(settings: Settings, lfx: Environment) -> AsyncGenerator[bytes]:
    async with open_database(settings, beside_server=True) as db:
        async for part in Environments(db).archive(SERVER_TENANT, lfx.id):
            yield part
