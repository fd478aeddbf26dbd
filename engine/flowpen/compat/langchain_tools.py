"""Tools in LangChain's shape, to and from ours. Only their shape counts, so none is imported."""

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
    vertex = current_vertex.get()

    async def run(arguments: dict[str, Any], under_way: Call) -> Any:
        # It still belongs to the component that made it, whose logger and memory it may use.
        token, hearing = current_vertex.set(vertex), current_call.set(under_way)
        try:
            return convert(await call(tool, arguments))
        finally:
            await asyncio.sleep(0)  # Its last log goes out before its end.
            current_vertex.reset(token)
            current_call.reset(hearing)

    made = _FromComponent(spec_of(tool), run)
    made.origin = tool
    return made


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
        if not isinstance(arguments, dict) and self.args:
            arguments = {next(iter(self.args)): arguments}
        return (await invoke(self._vertex.context, self.tool, arguments)).text

    def invoke(self, arguments: Any, *ignored: Any) -> str:
        """For a plain method, which has a thread of its own."""
        try:
            is_on_loop = asyncio.get_running_loop() is self._vertex.loop
        except RuntimeError:
            is_on_loop = False
        if is_on_loop:
            raise RuntimeError("an async method calls a tool with `await tool.ainvoke(...)`")
        return asyncio.run_coroutine_threadsafe(self.ainvoke(arguments), self._vertex.loop).result()

    arun, run = ainvoke, invoke
