from typing import Annotated, Any, ClassVar

from flowpen.component import Context, Outputs, doc
from flowpen.tools.from_provider import FromProvider
from flowpen.tools.spec import ToolEdit
from flowpen.tools.tool import edited


class Toolset(FromProvider):
    """Gives an agent the tools of one of the tenant's providers."""

    only: Annotated[list[str] | None, doc("The tools to give. By default, all.")] = None
    fixed: Annotated[
        dict[str, dict[str, Any]], doc("By tool, the parameters that the model does not see.")
    ] = {}
    tools_metadata: Annotated[
        dict[str, ToolEdit], doc("By tool, a new `name` or `description`, or `enabled: false`.")
    ] = {}

    outputs: ClassVar = {"tools": "The tools."}

    async def run(self, context: Context) -> Outputs:
        tools = await self.tools_by_name(context, [*(self.only or ()), *self.fixed])
        names = tools if self.only is None else self.only
        chosen = [tools[name].fixing(self.fixed.get(name, {})) for name in names]
        return {"tools": edited(chosen, self.tools_metadata)}
