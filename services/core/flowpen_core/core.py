"""Opens the stores that the API and the worker share."""

import asyncio
import fcntl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from flowpen.errors import Unavailable
from flowpen_core.catalog import index
from flowpen_core.catalog.discovery import Module, find_modules
from flowpen_core.catalog.keeper import Catalog
from flowpen_core.catalog.scan import Scan
from flowpen_core.db import migrate
from flowpen_core.db.database import Database
from flowpen_core.db.sqlite import SqliteDatabase
from flowpen_core.queue import LocalQueue, RunQueue, Ticket
from flowpen_core.settings import Settings
from flowpen_core.store import libraries, server_state
from flowpen_core.store.accounts import Accounts
from flowpen_core.store.changes import Change
from flowpen_core.store.code import CustomCode
from flowpen_core.store.errands import Errands
from flowpen_core.store.events import DatabaseEventLog, EventLog
from flowpen_core.store.flows import Flows
from flowpen_core.store.keys import OPERATOR, Keys, add_key, digest_of, new_token
from flowpen_core.store.runs import Runs
from flowpen_core.store.sealing import adopt_key
from flowpen_core.store.secrets import Providers, Variables
from flowpen_core.store.sign_in import SignIn
from flowpen_core.store.tenants import Tenants, add_tenant
from flowpen_core.vault import Vault, secret_keys

DEFAULT_TENANT = "default"
DATABASE_FILE = "flowpen.db"


@dataclass
class FirstKeys:
    """The keys that this start made. They are not stored, so they can be shown only now."""

    operator: str | None = None
    default_admin: str | None = None


class Core:
    def __init__(self, settings: Settings, db: Database, vault: Vault, operator: str) -> None:
        self.settings = settings
        self.db = db
        self.queue: RunQueue = LocalQueue()
        self.events: EventLog = DatabaseEventLog(db)
        self.tenants = Tenants(db, vault, settings.policy)
        self.keys = Keys(db, self.tenants, operator)
        self.providers = Providers(db, vault)
        self.variables = Variables(db, vault)
        self.accounts = Accounts(db)
        self.sign_in = SignIn(db)
        self.code = CustomCode(db)
        self.flows = Flows(db, self.code, self.variables)
        self.runs = Runs(db, self.queue, self.events)
        self.errands = Errands(db, self.runs, self.events, self.tenants)
        self.catalog = Catalog(settings, db, self.tenants, self.errands)
        self.ready = asyncio.Event()
        """Set once the catalog has loaded. That needs a worker, if the operator adds components."""


@asynccontextmanager
async def open_core(settings: Settings) -> AsyncIterator[tuple[Core, FirstKeys]]:
    for name, value in ("DATABASE_URL", settings.database_url), ("REDIS_URL", settings.redis_url):
        if value:
            raise Unavailable(f"FLOWPEN_{name} is set, but this release runs on one machine only")
    index.check_names(settings.rescanned_modules)
    folder = settings.made_folder()
    with sole_use_of(folder), closing(SqliteDatabase(folder / DATABASE_FILE)) as db:
        finding = asyncio.to_thread(find_modules, settings.component_folders)
        _, modules = await asyncio.gather(db.write(migrate.upgrade), finding)
        vault = Vault(secret_keys(settings))

        def set_up(connection: Connection) -> tuple[str, FirstKeys]:
            libraries.publish(connection, None if modules else Scan())
            return _set_up(connection, settings, vault)

        operator, made = await db.write(set_up)
        core = Core(settings, db, vault, operator)
        starting = asyncio.create_task(_get_ready(core, modules, await core.runs.recover()))
        try:
            if not modules:
                await starting
            yield core, made
        finally:
            starting.cancel()


async def _get_ready(core: Core, modules: list[Module], waiting: list[Ticket]) -> None:
    if modules:
        await core.catalog.load(modules)
    for ticket in waiting:
        await core.queue.push(ticket)
    core.ready.set()


@contextmanager
def sole_use_of(folder: Path) -> Iterator[None]:
    """A second server would take the first one's runs for lost."""
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Unavailable(f"another Flowpen server is using {folder}") from None
        yield


def _set_up(connection: Connection, settings: Settings, vault: Vault) -> tuple[str, FirstKeys]:
    """Make what a first start needs. Returns the digest of the operator's key too."""
    made = FirstKeys()
    if adopt_key(connection, vault):
        tenant = add_tenant(connection, OPERATOR, DEFAULT_TENANT)
        # Whoever sets the operator's key runs a service, whose log should hold no key.
        if not settings.admin_key:
            change = Change(connection, OPERATOR, tenant.id)
            made.default_admin = add_key(change, "first admin", "admin").api_key
    if settings.admin_key:
        return digest_of(settings.admin_key), made
    if not server_state.get(connection, "operator_key"):
        made.operator = new_token()
        server_state.put(connection, "operator_key", digest_of(made.operator))
    return server_state.get(connection, "operator_key"), made
