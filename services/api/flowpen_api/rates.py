"""Limits each tenant's requests, with a token bucket in each API process."""

import time

from cachetools import LRUCache

from flowpen.errors import Overloaded
from flowpen_core.ids import TenantId
from flowpen_core.tenant import Tenant

_BURST_S = 10
# Reading this much of a body costs about what a whole small request does.
_BYTES_PER_REQUEST = 20_000


class RateLimiter:
    def __init__(self) -> None:
        self._paid_until: LRUCache[TenantId, float] = LRUCache(100_000)
        """When the tenant's requests so far will have been earned at its rate."""

    def charge(self, tenant: Tenant, body_bytes: int) -> None:
        now, rate = time.monotonic(), tenant.quotas.max_requests_per_s
        paid_until = max(self._paid_until.get(tenant.id, now), now)
        if (wait_s := paid_until - now - _BURST_S) >= 0:
            message = f"the tenant is over {rate:,} requests a second, which is max_requests_per_s"
            raise Overloaded(message, retry_after_s=wait_s)
        self._paid_until[tenant.id] = paid_until + (1 + body_bytes // _BYTES_PER_REQUEST) / rate

    def charge_more(self, tenant: Tenant, body_bytes: int) -> None:
        """For a request that has been let in."""
        now, rate = time.monotonic(), tenant.quotas.max_requests_per_s
        paid_until = max(self._paid_until.get(tenant.id, now), now)
        self._paid_until[tenant.id] = paid_until + body_bytes / _BYTES_PER_REQUEST / rate
