"""Tools in LangChain's shape, to and from ours. Only their shape counts."""

import asyncio
from collections.abc import Callable
from typing import Any

from flowpen import tenant_code
from flowpen.compat.vertex import current_call, current_vertex
from flowpen.tools.spec import ToolSpec
from flowpen.tools.tool import Call, Tool, invoke


class _FromComponent(Tool):
    origin: Any
    """What another custom component gets."""


def is_tool(value: Any) -> bool:
    is_callable = hasattr(type(value), "invoke") or hasattr(type(value), "ainvoke")
    return is_callable and all(hasattr(value, name) for name in ("name", "description", "args"))


def ours(tool: Any, convert: Callable[[Any], Any]) -> Tool:
    if isinstance(tool, LangChainTool):
        return tool.tool
    if isinstance(lent := getattr(getattr(tool, "func", None), "stands_for", None), Tool):
        return lent
    vertex = current_vertex.get()

    async def run(arguments: dict[str, Any], under_way: Call) -> Any:
        # It still belongs to the component that made it, whose logger and memory it may use.
        token, hearing = current_vertex.set(vertex), current_call.set(under_way)
        try:
            work = call(tool, arguments)
            return convert(await (vertex.lane.run(work) if hasattr(vertex, "lane") else work))
        finally:
            await asyncio.sleep(0)  # Its last log goes out before its end.
            current_vertex.reset(token)
            current_call.reset(hearing)

    made = _FromComponent(spec_of(tool), run)
    made.origin = tool
    return made


def theirs(tool: Tool) -> Any:
    if origin := getattr(tool, "origin", None):
        return origin
    if not current_vertex.get().takes_langchain:
        return LangChainTool(tool)
    from flowpen.compat.extras.lent_tools import lent_tool

    return lent_tool(tool)


def spec_of(tool: Any) -> ToolSpec:
    shape = getattr(tool, "args_schema", None)
    if shape is None:
        fields = dict(tool.args)
        required = [name for name, field in fields.items() if "default" not in field]
        schema = {"properties": fields, "required": required}
    elif isinstance(shape := getattr(tool, "tool_call_schema", shape), dict):
        schema = shape
    else:
        schema = (getattr(shape, "model_json_schema", None) or shape.schema)()
    schema = {key: value for key, value in schema.items() if key not in ("title", "description")}
    return ToolSpec(str(tool.name), str(tool.description or ""), schema | {"type": "object"})


async def call(tool: Any, arguments: dict[str, Any]) -> Any:
    return await tenant_code.call(getattr(tool, "ainvoke", None) or tool.invoke, arguments)


class LangChainTool:
    """One of our tools, as a custom component's input gets it."""

    def __init__(self, tool: Tool) -> None:
        self.tool = tool
        self.name = tool.spec.name
        self.description = tool.spec.description
        self.args_schema = tool.spec.parameters
        self.args = tool.spec.parameters.get("properties", {})
        self._vertex = current_vertex.get()

    async def ainvoke(self, arguments: Any, *ignored: Any) -> str:
        return await self._vertex.lane.in_engine(self._call(arguments))

    def invoke(self, arguments: Any, *ignored: Any) -> str:
        return self._vertex.lane.wait_for_engine(self._call(arguments))

    async def _call(self, arguments: Any) -> str:
        if not isinstance(arguments, dict) and self.args:
            arguments = {next(iter(self.args)): arguments}
        return (await invoke(self._vertex.context, self.tool, arguments)).text

    arun, run = ainvoke, invoke
