"""The flows that every system is given, and the answer that each must produce."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.exports import Export, Node
from bench.models import AGENT_MODEL, TOOL_CALLS

COMPONENT = """\
{imports}from lfx.custom import Component
from lfx.io import MessageTextInput, Output
from lfx.schema import Message


class Shout(Component):
    inputs = [MessageTextInput(name="text")]
    outputs = [Output(name="shouted", method="shout")]

    def shout(self) -> Message:
        return Message(text={expression})
"""


@dataclass(frozen=True)
class Case:
    name: str
    middle: Callable[[Export], list[Node]]
    """Adds the nodes between the chat input and the chat output."""
    answer: Callable[[str], str]
    field: str = "text"
    """Where each takes what the one before it gave."""

    def file(self, folder: Path) -> Path:
        return folder / f"{self.name}.json"

    def write(self, folder: Path) -> Path:
        flow = Export(self.name)
        last = flow.add("ChatInput")
        for node in self.middle(flow):
            flow.connect(last, node, self.field)
            last = node
        flow.connect(last, flow.add("ChatOutput"), "input_value")
        return flow.save(self.file(folder))

    def check(self, question: str, reply: str) -> None:
        if reply != (expected := self.answer(question)):
            raise RuntimeError(f"{self.name} answered {reply[:500]!r}, not {expected!r}")


def _prompts(name: str, count: int) -> Case:
    return Case(
        name,
        lambda flow: [flow.add("Prompt Template", template="{text}!") for _ in range(count)],
        lambda question: question + "!" * count,
    )


def _custom(name: str, imports: str, expression: str) -> Case:
    code = COMPONENT.format(imports=imports, expression=expression)
    return Case(name, lambda flow: [flow.add_custom(code)], str.upper)


def _agent(flow: Export) -> list[Node]:
    model = flow.add("OpenAIModel")
    model.set(model_name="gpt-4o-mini", openai_api_base=f"http://{AGENT_MODEL}/v1", api_key="none")
    agent = flow.add("Agent")
    flow.connect(model, agent, "model", output="model_output")
    flow.connect(flow.as_tool(flow.add("CalculatorComponent")), agent, "tools")
    return [agent]


THREE_NODES = _prompts("three-nodes", 1)
FIFTY_NODES = _prompts("fifty-nodes", 48)
CUSTOM = _custom("custom", "", "self.text.upper()")
LIBRARIES = _custom(
    "libraries",
    "import pandas\nimport requests\n",
    "pandas.Series([requests.utils.unquote(self.text)]).str.upper()[0]",
)
# Both need lfx: the first is a built-in with no native version, the second uses its internals.
LFX_BUILTIN = Case(
    "lfx-builtin",
    lambda flow: [
        flow.add("TextOperations", operation=[{"name": "Case Conversion"}], case_type="uppercase")
    ],
    str.upper,
    "text_input",
)
LFX_CUSTOM = _custom("lfx-custom", "from lfx.graph import Graph\n", "Graph and self.text.upper()")
ON_LFX = (LFX_BUILTIN, LFX_CUSTOM)
_DOUBLED = " ".join(str(2**power) for power in range(1, TOOL_CALLS + 1))
AGENT = Case("agent", _agent, lambda question: f"{question}: {_DOUBLED}", "input_value")
CASES = (THREE_NODES, CUSTOM, LIBRARIES, FIFTY_NODES, *ON_LFX)
