"""One of the tenant's stored flows or chat apps, as one tool."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta

from flowpen.needs import Need
from flowpen.tools.provider import Access, Provider
from flowpen.tools.subflows import SubFlow
from flowpen.tools.tool import Tool


class StoredFlow(Provider, kw_only=True):
    flow: Annotated[str, Meta(min_length=1, max_length=255)]
    version: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    """Saving the provider pins the flow's id and, if this is 0, its newest version."""
    tool: str = ""
    description: str = ""

    def credential_types(self) -> tuple[str, ...]:
        return ()

    def flows(self) -> Iterable[Need]:
        yield Need("flow", self.flow, None, version=self.version)

    async def tools(self, access: Access) -> list[Tool]:
        tool = SubFlow(access.context, self.flow, self.version).as_tool()
        name, description = self.tool or tool.spec.name, self.description or tool.spec.description
        return [tool.with_spec(name=name, description=description)]
