"""Keeps a server's catalog: loads it at the start, reloads it, and lists it for a tenant."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from functools import cached_property, partial
from typing import Any

from sqlalchemy import Connection

from flowpen.errors import Unavailable
from flowpen_core.catalog import index
from flowpen_core.catalog.discovery import Module, find_modules
from flowpen_core.catalog.scan import Scan, scan
from flowpen_core.chores import doing
from flowpen_core.db.database import Database
from flowpen_core.policy import CodeUse, refusals
from flowpen_core.settings import Settings
from flowpen_core.store import libraries
from flowpen_core.store.changes import audit
from flowpen_core.store.errands import Errands
from flowpen_core.store.tenants import Tenants
from flowpen_core.tenant import Actor, Tenant

logger = logging.getLogger("flowpen.catalog")

_RETRY_S = 5.0

Form = dict[str, Any]


class Catalog:
    def __init__(
        self, settings: Settings, db: Database, tenants: Tenants, errands: Errands
    ) -> None:
        self._settings = settings
        self._db = db
        self._tenants = tenants
        self._errands = errands
        self._loading = asyncio.Lock()
        self.ready = asyncio.Event()
        """Set once runs may start: until then, those that were queued before this start wait."""

    @cached_property
    def built_in(self) -> index.Entries:
        return index.load(self._settings.folder, self._settings.rescanned_modules)

    @asynccontextmanager
    async def loading(self) -> AsyncIterator[None]:
        """A worker must inspect the operator's components, so they load in the background."""
        index.check_names(self._settings.rescanned_modules)
        modules = await asyncio.to_thread(find_modules, self._settings.component_folders)
        # Other processes may be serving, and keep the last scan until the new one is in force.
        if not modules or not self._settings.database_url:
            await self._db.write(lambda db: libraries.publish(db, None if modules else Scan()))
        if not modules:
            self.ready.set()
        async with doing(*([self._load(modules)] if modules else [])):
            yield

    async def _load(self, modules: Sequence[Module]) -> None:
        async with self._loading:
            while True:
                try:
                    await self._publish(modules, None)
                    return self.ready.set()
                except Unavailable as error:
                    logger.error("Cannot load the catalog, and will try again: %s", error)
                except Exception:
                    logger.exception("Cannot load the catalog, and will try again")
                await asyncio.sleep(_RETRY_S)

    async def reload(self, operator: Actor) -> None:
        """The old components serve until the new ones are in force, everywhere at once."""
        async with self._loading:
            modules = await asyncio.to_thread(find_modules, self._settings.component_folders)
            await self._publish(modules, operator)

    async def last_scan(self) -> Scan | None:
        """None while the catalog is not ready."""
        return await self._db.read(libraries.stored_scan)

    def listing(self, tenant: Tenant, search: str) -> dict[str, dict[str, Form]]:
        """By category and type, what the tenant may use. Each word of `search` must be in it."""
        words = search.casefold().split()
        listed: dict[str, dict[str, Form]] = defaultdict(dict)
        for category, name, form in sorted(self._forms(tenant), key=lambda each: each[:2]):
            about = f"{category} {name} {form['display_name']} {form['description']}".casefold()
            if all(word in about for word in words):
                listed[category][name] = form
        return listed

    def _forms(self, tenant: Tenant) -> Iterator[tuple[str, str, Form]]:
        library = tenant.library
        for name, entry in self.built_in.items():
            yield entry.category, name, entry.form
        for name, added in library.named.items():
            if not refusals(tenant.policy, [CodeUse("", name=name)], (), library):
                metadata = added.form["metadata"] | {"formats": ["flowpen", "langflow"]}
                yield added.category, name, added.form | {"metadata": metadata}

    async def _publish(self, modules: Sequence[Module], operator: Actor | None) -> None:
        found = await scan(modules, partial(self._errands.perform, await self._tenants.server()))
        for warning in found.warnings():
            logger.warning("%s", warning)

        def write(connection: Connection) -> None:
            libraries.publish(connection, found)
            if operator:
                digests = {each.name: each.digest for each in found.components}
                audit(connection, operator, None, "catalog.reloaded", {"components": digests})

        await self._db.write(write)
