"""The one guard for all traffic that leaves on a tenant's behalf.

A name is resolved once, and the connection goes to an address that was checked. So a name cannot
give one answer to the check and another to the connection.
"""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache, partial
from urllib.parse import urlsplit

from flowpen.errors import RunError
from flowpen_core.addresses import (
    Address,
    Endpoint,
    may_permit,
    normal_address,
    normal_host,
    parse_allowed,
    permits,
)
from flowpen_core.tenant import Tenant
from flowpen_core.turns import Turns

CONNECT_TIMEOUT_S = 10
"""For each address. Shorter than the kernel's, so that a dead one leaves time for the next."""
MAX_ADDRESSES = 8
LOOKUP_TIMEOUT_S = 15
MAX_LOOKUPS = 8

# A look-up cannot be stopped, and whoever owns a name decides how long it takes.
_RESOLVER = ThreadPoolExecutor(max_workers=128, thread_name_prefix="resolver")
_LOOKUPS = Turns(at_once=MAX_LOOKUPS)

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@dataclass(frozen=True)
class Guard:
    """Opens what `allowed` lists, and with `public_web` ports 80 and 443 on public addresses."""

    allowed: frozenset[Endpoint]
    _: KW_ONLY
    remedy: str
    """The end of each refusal: who can allow the address, and how."""
    tenant_id: str = ""
    public_web: bool = True

    async def dial(self, host: str, port: int) -> Connection:
        """Connect. Raises `RunError` for a refusal, and `OSError` when the network fails."""
        *earlier, last = await self._permitted_addresses(host, port)
        for address in earlier:
            with suppress(OSError):
                return await _connect(address, port)
        return await _connect(last, port)

    async def _permitted_addresses(self, host: str, port: int) -> list[Address]:
        try:
            asked = Endpoint(normal_host(host), port)
        except ValueError:
            raise self._refusal(f"{host[:255]!r}:{port}", "it is not a valid host") from None
        # When no address could pass, not even a DNS query leaves.
        if may_permit(self.allowed, asked, public_web=self.public_web):
            found = await _resolve(asked, self.tenant_id)
            is_open = partial(permits, self.allowed, asked, public_web=self.public_web)
            if permitted := list(filter(is_open, found)):
                return permitted[:MAX_ADDRESSES]
        which = "ports 80 and 443 on public" if self.public_web else "listed"
        raise self._refusal(str(asked), f"only {which} addresses are open")

    def _refusal(self, target: str, reason: str) -> RunError:
        message = f"A connection to {target} is not allowed: {reason}. {self.remedy}"
        return RunError(message, code="egress_denied")


def tenants_guard(tenant: Tenant, for_all: tuple[str, ...]) -> Guard:
    return _guard(tenant.id, for_all + tenant.quotas.egress_allow, tenant.quotas.public_web)


@lru_cache(maxsize=1024)
def _guard(tenant_id: str, allowed: tuple[str, ...], public_web: bool) -> Guard:
    remedy = "The operator can allow it with FLOWPEN_EGRESS_ALLOW, or the tenant's egress_allow"
    return Guard(parse_allowed(allowed), remedy=remedy, tenant_id=tenant_id, public_web=public_web)


@lru_cache(maxsize=1024)
def guard_for(url: str, tenant_id: str) -> Guard:
    """For a model server that was chosen by whoever runs Flowpen, and not by a tenant."""
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    server = Endpoint(normal_host(parts.hostname or ""), port)
    return Guard(frozenset({server}), remedy="", tenant_id=tenant_id)


async def _resolve(asked: Endpoint, tenant_id: str) -> list[Address]:
    with suppress(ValueError):
        return [normal_address(asked.host)]
    look_up = partial(socket.getaddrinfo, *asked, type=socket.SOCK_STREAM)
    loop = asyncio.get_running_loop()
    async with asyncio.timeout(LOOKUP_TIMEOUT_S):
        found = await _LOOKUPS.take(tenant_id, lambda: loop.run_in_executor(_RESOLVER, look_up))
    return list(dict.fromkeys(normal_address(str(address[0])) for *_, address in found))


async def _connect(address: Address, port: int) -> Connection:
    async with asyncio.timeout(CONNECT_TIMEOUT_S):
        return await asyncio.open_connection(str(address), port)
