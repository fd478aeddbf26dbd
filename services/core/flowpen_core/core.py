"""Opens the stores that the API and the worker share."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext

from sqlalchemy import literal, select

from flowpen_core.bus import Feed, RunQueue
from flowpen_core.bus.local import LocalFeed, LocalQueue
from flowpen_core.bus.mail import Mail
from flowpen_core.catalog.keeper import Catalog
from flowpen_core.chores import doing, every
from flowpen_core.db.database import Database
from flowpen_core.db.opening import open_database
from flowpen_core.first_start import FirstKeys, set_up, warn_of_short_keys
from flowpen_core.knowledge.bases import Bases
from flowpen_core.knowledge.documents import Documents
from flowpen_core.knowledge.intake import Intake
from flowpen_core.programs import Programs
from flowpen_core.settings import Settings
from flowpen_core.store.accounts import Accounts
from flowpen_core.store.bindings import Bindings
from flowpen_core.store.browsers import Browsers
from flowpen_core.store.callees import Callees
from flowpen_core.store.claims import Claims
from flowpen_core.store.code import CustomCode
from flowpen_core.store.conversations import Conversations
from flowpen_core.store.environments import Environments
from flowpen_core.store.errands import Errands
from flowpen_core.store.files import Files
from flowpen_core.store.flows import Flows
from flowpen_core.store.keys import Keys
from flowpen_core.store.leases import BEATS_A_LEASE, Watch
from flowpen_core.store.lent_providers import LentProviders
from flowpen_core.store.loans import Loans
from flowpen_core.store.pauses import Pauses
from flowpen_core.store.projects import Projects
from flowpen_core.store.runs import Runs
from flowpen_core.store.secrets import Providers, Variables
from flowpen_core.store.sign_in import SignIn
from flowpen_core.store.submissions import Submissions
from flowpen_core.store.tenants import Tenants
from flowpen_core.store.tool_names import ToolNames
from flowpen_core.store.tool_providers import ToolProviders
from flowpen_core.store.tool_storage import ToolStorage
from flowpen_core.store.tool_use import ToolUse
from flowpen_core.store.webhooks import Webhooks
from flowpen_core.vault import Vault, secret_keys

Bus = tuple[RunQueue, Feed, Mail]


class Core:
    def __init__(
        self, settings: Settings, db: Database, bus: Bus, vault: Vault, operator_digest: str
    ) -> None:
        self.settings = settings
        self.db = db
        self.queue, feed, self.mail = bus
        self.tenants = Tenants(db, vault, settings.policy)
        self.keys = Keys(db, self.tenants, operator_digest)
        self.providers = Providers(db, vault)
        self.lent_providers = LentProviders(db, vault)
        self.loans = Loans(db)
        self.variables = Variables(db, vault)
        self.tool_providers = ToolProviders(db, vault)
        self.tool_use = ToolUse(db, vault)
        self.tool_storage = ToolStorage(db, vault)
        self.environments = Environments(db)
        self.bindings = Bindings(db)
        self.accounts = Accounts(db)
        self.sign_in = SignIn(db)
        self.browsers = Browsers(db, vault)
        self.code = CustomCode(db)
        self.projects = Projects(db)
        self.flows = Flows(db, self.code, self.variables)
        self.tool_names = ToolNames(db)
        self.callees = Callees(db, self.flows.files)
        self.files = Files(db, settings)
        self.bases = Bases(db, settings)
        self.documents = Documents(db)
        self.intake = Intake(db)
        self.webhooks = Webhooks(db, vault)
        self.submissions = Submissions(db, self.queue, self.webhooks, vault)
        self.runs = Runs(db, self.queue, feed)
        self.conversations = Conversations(db)
        self.pauses = Pauses(db, self.queue)
        self.claims = Claims(db, self.queue, feed, vault)
        self.watch = Watch(db, feed, settings.lease_s)
        self.errands = Errands(db, self.submissions, self.runs, self.tenants)
        self.programs = Programs(self.errands)
        self.catalog = Catalog(settings, db, self.tenants, self.errands)

    async def check(self) -> None:
        """Raise `Unavailable` unless the database and the queue answer."""
        await asyncio.gather(self.db.find(select(literal(1)), {}), self.queue.check())


@asynccontextmanager
async def open_core(settings: Settings) -> AsyncIterator[tuple[Core, FirstKeys]]:
    warn_of_short_keys(settings)
    async with open_database(settings) as db, _open_bus(settings) as bus:
        vault = Vault(secret_keys(settings))
        operator, made = await db.write(lambda connection: set_up(connection, settings, vault))
        core = Core(settings, db, bus, vault, operator)
        if not settings.database_url:
            await core.watch.bury_all()
        async with doing(every(settings.lease_s / BEATS_A_LEASE, core.watch.look)):
            yield core, made


def _open_bus(settings: Settings) -> AbstractAsyncContextManager[Bus]:
    if not settings.redis_url:
        return nullcontext((LocalQueue(), LocalFeed(), Mail()))
    from flowpen_core.bus.redis_bus import open_redis_bus

    return open_redis_bus(settings.redis_url)
