"""A Dify tool plugin: the `.difypkg` that is uploaded with the provider."""

from typing import ClassVar

from flowpen.packages import Contents
from flowpen.tools.provider import Access, Prepared, Provider
from flowpen.tools.tool import Tool


class Plugin(Provider, kw_only=True):
    libraries: ClassVar = ("flowpen.tools.plugins.running",)
    has_environment: ClassVar = True

    def credential_types(self) -> tuple[str, ...]:
        return ("values",)

    def runs_code(self) -> bool:
        return True

    async def prepare(self, access: Access) -> Prepared:
        from flowpen.tools.plugins.installing import examine

        return Prepared(declared=examine(await access.content()))

    async def install(self, access: Access) -> Contents:
        from flowpen.tools.plugins.installing import install

        return await install(access.context, await access.content())

    async def tools(self, access: Access) -> list[Tool]:
        from flowpen.tools.plugins.running import RunningPlugin

        return RunningPlugin(access).tools()

    async def check(self, access: Access) -> None:
        from flowpen.tools.plugins.running import RunningPlugin

        await RunningPlugin(access).check()
