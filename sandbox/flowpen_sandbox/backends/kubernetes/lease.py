"""Makes a worker's pods go when the worker does.

A pod exits when its stream ends, but its record stays, and so would a pod that is stuck or has not
started. So each belongs to a Lease, which the worker renews while it has any. Other workers delete
a lease that has stopped changing, and Kubernetes then deletes its pods.
"""

import asyncio
import secrets
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from flowpen.errors import Unavailable
from flowpen_sandbox.backends.kubernetes.api import Api, Cluster

RENEW_S = 10.0
MISSED_RENEWALS = 9
"""Counted in our own renewals, so that neither clocks nor an outage of Kubernetes kill a lease."""


class Lease:
    def __init__(self, cluster: Cluster, renew_s: float) -> None:
        self._cluster = cluster
        self._renew_s = renew_s
        self._owner: dict[str, Any] | None = None
        self._holders = 0
        self._changing = asyncio.Lock()
        self._tending: asyncio.Task[None] | None = None
        self._sightings: Counter[tuple[str, str]] = Counter()
        """How often each lease has been seen in its present version."""

    @asynccontextmanager
    async def held(self) -> AsyncIterator[dict[str, Any]]:
        """Gives the owner reference for a pod."""
        self._holders += 1
        try:
            yield await self._take()
        finally:
            self._holders -= 1
            if not self._holders:
                await self._give_up()

    async def _take(self) -> dict[str, Any]:
        async with self._changing:
            if self._owner is None:
                async with self._cluster.open() as api:
                    self._owner = await api.create_lease(f"worker-{secrets.token_hex(8)}")
            self._tending = self._tending or asyncio.create_task(self._tend())
            return self._owner

    async def _give_up(self) -> None:
        owner, tending, self._owner, self._tending = self._owner, self._tending, None, None
        if tending:
            tending.cancel()
            await asyncio.wait([tending])
        if owner:
            with suppress(Unavailable):  # Then it runs out.
                async with self._cluster.open() as api:
                    await api.delete_lease(owner["name"])

    async def _tend(self) -> None:
        while True:
            await asyncio.sleep(self._renew_s)
            with suppress(Unavailable):  # The next start will say what is wrong.
                async with self._cluster.open() as api:
                    if self._owner and not await api.renew_lease(self._owner["name"]):
                        self._owner = None  # We were taken for dead. New pods get a new lease.
                    await self._delete_stale(api)

    async def _delete_stale(self, api: Api) -> None:
        seen = {lease: self._sightings[lease] + 1 for lease in await api.lease_versions()}
        self._sightings = Counter(seen)
        for (name, _), times in seen.items():
            if times > MISSED_RENEWALS:
                await api.delete_lease(name)
