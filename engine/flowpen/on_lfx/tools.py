"""LangChain's tools as ours, and ours as LangChain's."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, cast

from langchain_core.tools import BaseTool
from lfx.schema.json_schema import create_input_schema_from_json_schema

from flowpen.compat.extras.lent_tools import lent_tool
from flowpen.compat.langchain_tools import spec_of
from flowpen.compat.vertex import current_call, current_vertex
from flowpen.tools.tool import Call, Tool

if TYPE_CHECKING:
    from flowpen.on_lfx.vertex import Vertex

_given = cast("ContextVar[Vertex]", current_vertex)


def ours(tool: BaseTool, convert: Callable[[Any], Any]) -> Tool:
    vertex = _given.get()

    async def on_lane(arguments: dict[str, Any], call: Call) -> Any:
        # It still belongs to the component that made it, whose log and history it may use.
        current_vertex.set(vertex)
        current_call.set(call)
        return convert(await call_of(tool, arguments))

    return Tool(spec_of(tool), lambda *given: vertex.lane.run(on_lane(*given)))


async def call_of(tool: BaseTool, arguments: dict[str, Any]) -> Any:
    """lfx has its tools answer with their errors, which would pass for results."""
    return await tool.model_copy(update={"handle_tool_error": False}).ainvoke(arguments)


def theirs(tool: Tool) -> BaseTool:
    return lent_tool(tool, _as_class(tool.spec.parameters))


def _as_class(schema: dict[str, Any]) -> Any:
    """Older agents read a tool's fields from a pydantic class. LangChain takes a schema too."""
    try:
        return create_input_schema_from_json_schema(schema)
    except Exception:
        return schema
