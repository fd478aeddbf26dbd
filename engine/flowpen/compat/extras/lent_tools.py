"""Our tools as LangChain's own, for code that hands them to LangChain."""

from typing import Any

from langchain_core.tools import StructuredTool, ToolException

from flowpen.compat.langchain_tools import LangChainTool
from flowpen.errors import RunError
from flowpen.tools.tool import Tool
from flowpen.values import plain


def lent_tool(tool: Tool, args_schema: Any = None) -> Any:
    alike = LangChainTool(tool)

    def given(arguments: dict[str, Any]) -> dict[str, Any]:
        return {name: plain(value) for name, value in arguments.items() if value is not None}

    async def later(**arguments: Any) -> str:
        try:
            return await alike.ainvoke(given(arguments))
        except RunError as error:
            raise ToolException(error.problem.message) from None

    def now(**arguments: Any) -> str:
        try:
            return alike.invoke(given(arguments))
        except RunError as error:
            raise ToolException(error.problem.message) from None

    vars(now)["stands_for"] = tool
    return StructuredTool(
        name=alike.name,
        description=alike.description,
        args_schema=args_schema or alike.args_schema,
        func=now,
        coroutine=later,
        tags=[alike.name],
        handle_tool_error=True,
    )
