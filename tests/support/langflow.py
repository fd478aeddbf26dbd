"""Short ways to draw Langflow flows, and to run one both here and on the real lfx."""

import json
import os

import pytest

from flowpen import formats
from flowpen.errors import BadFlow
from tests.support import oracle
from tests.support.flows import run

_VALUE = """
from lfx.custom import Component
from lfx.io import MessageTextInput, Output
from lfx.schema import Data, DataFrame, Message
import json


class Value(Component):
    inputs = [MessageTextInput(name="kind"), MessageTextInput(name="content")]
    outputs = [Output(name="value", display_name="Value", method="make")]

    def make(self) -> Data | DataFrame | Message:
        content = json.loads(self.content.replace("\\n", "\\\\n"))
        if self.kind == "records":
            return [Data(data=row) for row in content]
        if self.kind == "table":
            return DataFrame(content)
        return Data(data=content) if self.kind == "record" else Message(text=content)
"""

_CODED = """
from lfx.custom import Component
from lfx.io import HandleInput, Output
from lfx.schema import Data, Message


class Coded(Component):
    inputs = [HandleInput(name="given", input_types=["Data", "Message"])]
    outputs = [Output(name="value", display_name="Value", method="make")]

    def make(self) -> Data | Message:
        pass
"""


def coded(flow, line):
    """A custom node that runs this line, with its input in `self.given`."""
    node = flow.add_custom(_CODED)
    node.set(code=_CODED.replace("pass", line))
    return node


def value(flow, kind, content):
    """A custom node that gives a "text", a "record", a list of "records" or a "table"."""
    return flow.add_custom(_VALUE, kind=kind, content=json.dumps(content))


def fed(flow, node, field, kind, content):
    flow.connect(value(flow, kind, content), node, field)
    return node


def prompt(flow, template, **sources):
    """Each source is a node, or a node and the name of its output."""
    node = flow.add("Prompt Template", template=template)
    for field, source in sources.items():
        connect(flow, source, node, field)
    return node


def router(flow, source, operator, match_text, **values):
    node = flow.add("ConditionalRouter", operator=operator, match_text=match_text, **values)
    connect(flow, source, node, "input_text")
    return node


def reply(flow, source, **values):
    node = flow.add("ChatOutput", **values)
    connect(flow, source, node, "input_value")
    return node


def connect(flow, source, target, field):
    node, output = source if isinstance(source, tuple) else (source, None)
    flow.connect(node, target, field, output=output)


def load(flow):
    """The source of an `Export`, or of an export's dict."""
    return formats.load(json.dumps(flow).encode() if isinstance(flow, dict) else flow.to_bytes())


async def run_here(flow, text=None, *, tweaks=None, **options):
    return await run(load(flow).lower(tweaks), text, **options)


def problems(flow):
    """Why the flow is refused, as codes and messages by node."""
    with pytest.raises(BadFlow) as refusal:
        load(flow).lower()
    return {each.node: f"{each.code}: {each.message}" for each in refusal.value.problems}


async def same_replies(flow, text=None, *, tweaks=None, variables=None):
    """Checks that the same output nodes run here and on lfx, with the same texts. Returns those."""
    theirs = _on_lfx(flow, text, tweaks=tweaks, variables=variables)
    lowered = load(flow).lower(tweaks)
    outputs = (await run(lowered, text, variables=variables)).outputs
    names = {spec.name for spec in lowered.outputs if spec.kind != "value"}
    assert {name: outputs[name] for name in names & outputs.keys()} == theirs.texts
    return list(theirs.texts.values())


async def same_result(flow, leaf, output):
    """The same for an output of a node that nothing follows."""
    theirs = _on_lfx(flow)
    outputs = (await run_here(flow)).outputs
    ours = outputs[leaf.id] if leaf.id in outputs else outputs[f"{leaf.id}.{output}"]
    # As text, so that the order of fields counts.
    assert json.dumps(ours) == json.dumps(theirs.values[leaf.id][output]["value"])
    return ours


def _on_lfx(flow, text=None, **options):
    answer = oracle.run(flow, text, **options)
    if "Missing optional dependency 'tabulate'" in (answer.error or "") and not os.environ.get(
        "CI"
    ):
        pytest.skip("the installed lfx cannot write tables without tabulate")
    assert answer.error is None, answer.error
    return answer


def agent_with(flow, *tools, **values):
    """A chat with an Agent that has these nodes' tools, and by default none of its own."""
    switches = {"add_current_date_tool": False, "add_calculator_tool": False}
    agent = flow.add("Agent")
    agent.set(**{"system_prompt": "Help.", **switches, **values})
    flow.connect(flow.add("ChatInput"), agent, "input_value")
    for tool in tools:
        connect(flow, tool, agent, "tools")
    reply(flow, agent)
    return agent


def offered(host):
    """By name, the tools that the model was last shown."""
    return {tool.name: tool for tool in host.requests[-1].tools}
