"""Learns which programs a tenant's sandbox has, so that a run that lacks one never starts."""

import asyncio
from contextlib import suppress

from cachetools import LRUCache, TTLCache

from flowpen.errors import FlowpenError, Problem
from flowpen.needs import missing_program
from flowpen_core.errand import Errand, calling
from flowpen_core.ids import TenantId
from flowpen_core.prepared import PreparedFlow
from flowpen_core.store.errands import Errands
from flowpen_core.tenant import Tenant

_KEPT = 10_000
_ASK_AGAIN_S = 60
_PATIENCE_S = 20

_Key = tuple[TenantId, str]
"""An answer comes from a tenant's sandbox, so it holds for that tenant alone."""


class Programs:
    def __init__(self, errands: Errands) -> None:
        self._errands = errands
        self._found = LRUCache[_Key, bool](_KEPT)
        self._asked: TTLCache[_Key, asyncio.Task[bool]] = TTLCache(_KEPT, _ASK_AGAIN_S)

    async def missing(self, tenant: Tenant, flow: PreparedFlow) -> list[Problem]:
        return [
            missing_program(need) for need in flow.programs if await self._lacks(tenant, need.name)
        ]

    async def _lacks(self, tenant: Tenant, name: str) -> bool:
        if (key := (tenant.id, name)) in self._found:
            return False
        if not (asking := self._asked.get(key)):
            asking = self._asked[key] = asyncio.create_task(self._ask(tenant, name))
        return await asyncio.shield(asking)

    async def _ask(self, tenant: Tenant, name: str) -> bool:
        """False too if no answer comes, as when the queue is long. The run then looks itself."""
        errand = Errand(calling("flowpen.needs:programs_among", {"names": [name]}, "found"))
        with suppress(FlowpenError, TimeoutError):
            answer = await asyncio.wait_for(self._errands.perform(tenant, errand), _PATIENCE_S)
            if not answer.get("found"):
                return True
            self._found[tenant.id, name] = True
        return False
