"""What the components have in common whose node describes an MCP server itself."""

from collections.abc import Collection, Iterable
from functools import partial
from typing import Annotated, Any, ClassVar

import msgspec

from flowpen.component import Context, Outputs, doc
from flowpen.components.call_tool import CallTool, outputs_of_call
from flowpen.components.toolset import Toolset
from flowpen.errors import BadInput, RunError
from flowpen.flow import Node
from flowpen.needs import Need
from flowpen.tools.grants import Grant, grant_key
from flowpen.tools.provider import Access
from flowpen.tools.providers.mcp import McpServer
from flowpen.tools.spec import Offer
from flowpen.tools.tool import Tool


class DescribedServer(Toolset):
    provider: Annotated[
        str, doc("A tool provider or binding of this name is used instead.", max_length=255)
    ] = ""
    tool: Annotated[str, doc("The tool to call. With none, the node gives tools.")] = ""
    arguments: Annotated[dict[str, Any], doc("For `tool`.")] = {}
    timeout_s: Annotated[float, doc("For each request.", gt=0, le=3600)] = 300

    outputs: ClassVar = {"tools": "The tools, if there is no `tool`.", **CallTool.outputs}
    libraries: ClassVar = McpServer.libraries

    def settings(self, context: Context) -> dict[str, Any]:
        """Those of a provider of the kind `mcp`."""
        raise NotImplementedError

    @classmethod
    def output_names(cls, node: Node) -> Collection[str]:
        calls = node.params.get("tool") or "tool" in node.inputs
        return CallTool.outputs if calls else Toolset.outputs

    @classmethod
    def needs(cls, node: Node) -> Iterable[Need]:
        if name := node.params.get("provider"):
            is_described = bool(node.code or node.params.get("url") or "url" in node.inputs)
            credential = node.params.get("credential", "")
            yield Need("tool", name, node.id, optional=is_described, credential=credential)

    async def offers(self, context: Context) -> tuple[Offer, ...]:
        raise RunError("it gives `tools` as it is, and takes no tool mode", code="invalid_flow")

    async def run(self, context: Context) -> Outputs:
        if not self.tool:
            return await super().run(context)
        tools = await self.tools_by_name(context, [self.tool])
        return await outputs_of_call(context, tools[self.tool], self.arguments)

    async def all_tools(self, context: Context) -> list[Tool]:
        if grant_key(self.provider, self.credential) in context.job.grants:
            return await super().all_tools(context)
        settings = self.settings(context) | {"timeout_s": self.timeout_s}
        access = Access(context, Grant("mcp", settings))
        try:
            server = access.provider
        except BadInput as error:
            message = error.problem.message.removeprefix("settings: ")
            raise RunError(message, code="invalid_value") from None
        key = msgspec.json.encode(server, order="sorted").decode()
        return await context.lifetime.once(f"tools of {key}", partial(server.tools, access))
