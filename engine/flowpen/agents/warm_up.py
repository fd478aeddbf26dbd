"""An agent's turn with no tenant data, which a sandbox rehearses once its tenant has agents."""

from collections.abc import Callable
from typing import Any

import msgspec

from flowpen.components.calculator import Calculator
from flowpen.flow import ARGUMENTS, Edge, Flow, Graph, Items, Node, Ref, Template
from flowpen.host import Job, Request
from flowpen.llm import Answer, ChatRequest, ToolCall
from flowpen.tools.offers import offers_of_class
from flowpen.tools.spec import ToolMode

_SUMS = ToolMode(offers_of_class(Calculator, "sums", ()))
_NODES = (
    Node("ask", "chat_input", {"text": "warm"}),
    Node("sums", "calculator", {}, {"expression": Ref(ARGUMENTS, "expression")}, tool_mode=_SUMS),
    Node("now", "current_time"),
    Node("rules", "replace_text", {"replacements": {":": "."}}, {"text": Ref("now", "text")}),
    Node("memory", "history"),
    Node(
        "agent",
        "agent",
        inputs={
            "prompt": Template((Ref("ask", "message"),)),
            "system": Ref("rules", "text"),
            "history": Ref("memory", "messages"),
            "tools": Items((Ref("sums", "tools"),)),
        },
    ),
    Node("say", "reply", inputs={"text": Template((Ref("agent", "text"),))}),
)
_EDGES = (
    *(Edge(source, "agent") for source in ("ask", "sums", "rules", "memory")),
    *(Edge("now", "rules"), Edge("agent", "say", "text", veto=True)),
)
SAMPLE_JOB = Job(Flow(Graph(_NODES, _EDGES, {"said": Ref("say", "message")})), "", "", "")


def answer(request: Request, on_part: Callable[[Any], None]) -> Any:
    """What the broker would say to the sample."""
    if not isinstance(request, ChatRequest):
        return [{"text": "earlier"}]
    if request.messages[-1].role == "user":
        return msgspec.to_builtins(Answer(calls=[ToolCall("1", "sums", '{"expression": "1+1"}')]))
    on_part("up")
    return {}
