"""Flows that run inside other flows, as nodes and as an agent's tools."""

from types import SimpleNamespace

import pytest

from flowpen.events import NodeStarted, ToolFinished, ToolProgress, ToolStarted
from flowpen.flow import Flow, Graph, InputSpec
from flowpen.host import Callee, callee_key
from flowpen.scheduler import execute
from flowpen.tools.grants import Grant
from flowpen.tools.subflows import SubFlow
from tests.support.agents import calls, observations, scripted
from tests.support.flows import ScriptedHost, flow, job

QUOTE = """
inputs:
  count: {type: integer, title: How many}
  gift: {type: boolean, default: true}
  客户: {default: nobody}
nodes:
  ask: {use: chat_input}
  say: {use: reply, with: {text: "{{ inputs.count }} of {{ ask.message }}"}}
outputs: {gift: "{{ inputs.gift }}"}
"""
AGENT = """
  agent: {use: agent, with: {prompt: Go, tools: "{{ inner.tools }}"}}
  say: {use: reply, with: {text: "{{ agent.text }}"}}
"""


async def run(source, host=None, grants=None, **callees):
    host, work = host or ScriptedHost(), job(flow(source))
    work.grants = grants or {}
    work.callees = {
        callee_key(name, 0): Callee(flow(text), f"id-{name}", name)
        for name, text in callees.items()
    }
    host.outcome = await execute(work, host)
    return host


async def test_a_node_gives_the_reply_and_outputs_and_posts_nothing():
    source = """
    nodes:
      inner: {use: run_flow, with: {flow: quote, text: tea, inputs: {How many: "2"}}}
    outputs: {said: "{{ inner.text }}", gave: "{{ inner.outputs }}"}
    """
    host = await run(source, quote=QUOTE)

    assert host.outputs == {"said": "2 of tea", "gave": {"gift": True}}
    assert (host.tokens, host.stored) == ([], [])
    assert [each.node for each in host.of_type(NodeStarted)] == ["inner"]
    assert [(each.node, each.status) for each in host.of_type(ToolProgress)] == [
        ("ask", "started"),
        ("ask", "succeeded"),
        ("say", "started"),
        ("say", "succeeded"),
    ]


async def test_a_models_words_stream_through_both_flows():
    chat = """
    nodes:
      model: {use: model, with: {prompt: a b c}}
      say: {use: reply, with: {text: "{{ model.text }}"}}
    """
    source = """
    nodes:
      inner: {use: run_flow, with: {flow: chat}}
      say: {use: reply, with: {text: "{{ inner.text }}"}}
    """
    host = await run(source, chat=chat)

    assert host.tokens == ["a ", "b ", "c "]
    assert [message.text for message in host.stored] == ["a b c "]


async def test_in_tool_mode_a_model_fills_the_inputs_that_are_left():
    inner = "{use: run_flow, tool_mode: true, with: {flow: quote, inputs: {gift: false}}}"
    host = scripted(
        calls(("quote", {"input_value": "tea", "count": "0"}), ("quote", {"input_value": "jam"})),
        "Done.",
    )
    await run(f"nodes:\n  inner: {inner}{AGENT}", host, quote=QUOTE)

    (tool,) = host.requests[0].tools
    count, foreign, message = tool.parameters["properties"].values()
    assert count == {"type": "integer", "description": "How many"}
    assert (foreign["default"], message["type"]) == ("nobody", "string")
    assert all(name.isascii() for name in tool.parameters["properties"])
    assert tool.parameters["required"] == ["count", "input_value"]
    answered, refused = observations(host)
    assert answered.replace(" ", "") == '0oftea\n{"gift":false}'
    assert "count" in refused
    assert (host.text, len(host.stored), len(host.of_type(ToolStarted))) == ("Done.", 1, 2)


@pytest.mark.parametrize(
    "node",
    [
        "{use: run_flow, with: {flow: again}}",
        "{use: call_tool, with: {provider: again, tool: again}}",
    ],
)
async def test_flows_that_call_each_other_stop_at_the_depth_limit(node):
    again = f"nodes: {{next: {node}}}"
    host = await run(again, grants={"again": Grant("flow", {"flow": "again"})}, again=again)

    assert (host.error.code, host.error.node) == ("flow_depth", "next")
    assert host.error.message == "the flow 'again' would run inside more than 8 others"
    assert len({each.call for each in host.of_type(ToolFinished)}) == 9


@pytest.mark.parametrize(
    ("given", "code", "message"),
    [
        ("{sum: 1/0}", "invalid_value", "the flow 'work' failed at 'divide': "),
        ("{}", "invalid_arguments", "the flow 'work': the input 'sum' is required"),
        ("{some: 1}", "invalid_arguments", "the flow 'work': the flow has no input 'some'"),
    ],
)
async def test_a_failure_names_the_flow_and_its_node(given, code, message):
    work = """
    inputs: {sum: {}}
    nodes: {divide: {use: calculator, with: {expression: "{{ inputs.sum }}"}}}
    """
    source = f"nodes: {{inner: {{use: run_flow, with: {{flow: work, inputs: {given}}}}}}}"
    error = (await run(source, work=work)).error

    assert (error.code, error.node, error.message[: len(message)]) == (code, "inner", message)


def test_a_model_is_shown_an_inputs_options_and_length():
    inputs = (
        InputSpec("size", options=("S", "M")),
        InputSpec("photos", type="files", max_length=2),
    )
    callees = {callee_key("form", 0): Callee(Flow(Graph(()), inputs), "1", "form")}
    context = SimpleNamespace(job=SimpleNamespace(callees=callees))

    size, photos = SubFlow(context, "form", 0).spec().parameters["properties"].values()

    assert size == {"type": "string", "enum": ["S", "M"]}
    assert (photos["items"]["type"], photos["maxItems"]) == ("string", 2)
