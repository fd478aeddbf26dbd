"""What the server has done in a tenant's sandbox when a provider is saved or tested."""

from flowpen.component import current_context
from flowpen.packages import Contents
from flowpen.tools.grants import Authorize
from flowpen.tools.provider import Access, Prepared


async def prepare(key: str) -> Prepared:
    access = Access.granted(current_context.get(), key)
    return await access.provider.prepare(access)


async def install(key: str) -> Contents:
    access = Access.granted(current_context.get(), key)
    return await access.provider.install(access)


async def check(key: str) -> None:
    access = Access.granted(current_context.get(), key)
    await access.provider.check(access)


async def authorize(key: str) -> None:
    await current_context.get().host.call(Authorize(key), lambda part: None)
