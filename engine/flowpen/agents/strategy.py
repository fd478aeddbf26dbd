"""How tools are put to a model, and how its wishes are read back."""

from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

from flowpen.llm import Answer, ChatRequest, ToolCall, Turn
from flowpen.tools.spec import ToolSpec

OnText = Callable[[str], None]


class Move(Struct):
    """What the model did in one step. With no calls, `said` is its answer."""

    said: str
    """For the user."""
    thought: str
    calls: list[ToolCall]


class Strategy(Protocol):
    def offer(self, request: ChatRequest, tools: list[ToolSpec]) -> ChatRequest:
        """The request holds earlier calls as function calling writes them."""

    def listener(self, say: OnText) -> OnText:
        """Takes the model's text as it comes, and passes on the start of the move's `said`."""

    def read(self, text: str, answer: Answer) -> Move: ...


class FunctionCalling:
    def offer(self, request: ChatRequest, tools: list[ToolSpec]) -> ChatRequest:
        request.tools = tools
        return request

    def listener(self, say: OnText) -> OnText:
        return say

    def read(self, text: str, answer: Answer) -> Move:
        return Move(text, text if answer.calls else "", answer.calls)


def with_instructions(turns: list[Turn], instructions: str) -> list[Turn]:
    """Some servers take only one system message."""
    if turns and turns[0].role == "system":
        return [Turn("system", f"{turns[0].content}\n\n{instructions}"), *turns[1:]]
    return [Turn("system", instructions), *turns]
