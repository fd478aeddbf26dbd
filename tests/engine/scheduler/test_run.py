import asyncio
import random

import pytest

from flowpen.errors import RunError
from flowpen.events import NodeFinished, NodeStarted
from flowpen.flow import Edge, Flow, Graph, Node
from flowpen.validation import validate
from tests.support.flows import ScriptedHost, python_flow, run

BRANCHES = """
nodes:
  ask: {use: chat_input}
  sort:
    use: router
    with:
      value: "{{ ask.message }}"
      cases: [{name: short, when: [{operator: equals, to: short}]}]
  one: {use: text, when: sort.short, with: {text: "one {{ ask.message }}"}}
  first: {use: text, with: {text: "{{ sort.else }} way"}}
  second: {use: text, with: {text: "{{ first.text }} round"}}
  say: {use: reply, with: {text: "{{ one.text ?? second.text }}"}}
"""


@pytest.mark.parametrize(
    ("text", "reply", "skipped"),
    [("short", "one short", {"first", "second"}), ("long", "long way round", {"one"})],
)
async def test_uneven_branches_join_once(text, reply, skipped):
    host = await run(BRANCHES, text)

    assert host.text == reply
    assert {node for node, status in host.statuses.items() if status == "skipped"} == skipped
    assert [event.node for event in host.of_type(NodeStarted)].count("say") == 1


TWO_MODELS = """
nodes:
  left: {use: model, with: {prompt: left}}
  right: {use: model, with: {prompt: right}}
outputs: {both: "{{ left.text }} {{ right.text }}"}
"""


async def test_ready_nodes_run_at_the_same_time():
    both_here = asyncio.Barrier(2)

    async def model(request, write):
        await both_here.wait()
        write(request.messages[0].content)

    assert (await run(TWO_MODELS, host=ScriptedHost(model))).outputs == {"both": "left right"}


async def test_a_failure_ends_the_nodes_beside_it():
    async def model(request, write):
        if request.messages[0].content == "right":
            raise RunError("the server is away", code="model_error")
        await asyncio.Event().wait()

    host = await run(TWO_MODELS, host=ScriptedHost(model))

    assert (host.error.code, host.error.node) == ("model_error", "right")
    assert host.statuses == {"left": "cancelled", "right": "failed"}


def failing(times):
    outcomes = iter([False] * times + [True])

    async def model(request, write):
        write("a start, ")
        if not next(outcomes):
            raise RunError("busy", code="model_error")
        write("and an end")

    return ScriptedHost(model)


RETRIED = """
nodes:
  answer: {use: model, retry: {times: 2}, with: {prompt: hi}}
  say: {use: reply, with: {text: "{{ answer.text }}"}}
"""


async def test_a_retried_node_says_only_its_last_attempt():
    host = await run(RETRIED, host=failing(2))

    assert host.text == "a start, and an end"
    assert host.logs == ["Attempt 1 failed: busy", "Attempt 2 failed: busy"]


async def test_retries_run_out():
    host = await run(RETRIED, host=failing(3))

    assert (host.error.message, host.text, len(host.requests)) == ("busy", "", 3)


@pytest.mark.parametrize(("failures", "reply"), [(0, "a start, and an end"), (1, "Sorry: busy")])
async def test_an_error_leaves_by_its_port(failures, reply):
    flow = """
    nodes:
      answer: {use: model, on_error: route, with: {prompt: hi}}
      say: {use: reply, with: {text: "{{ answer.text }}"}}
      sorry: {use: reply, with: {text: "Sorry: {{ answer.error.message }}"}}
    """
    host = await run(flow, host=failing(failures))

    assert (host.text, host.error) == (reply, None)


async def test_a_slow_node_gives_its_defaults():
    async def model(request, write):
        await asyncio.Event().wait()

    flow = """
    nodes:
      answer:
        use: model
        with: {prompt: hi}
        timeout_s: 0.001
        on_error: default
        defaults: {text: No idea}
    outputs: {text: "{{ answer.text }}", why: "{{ answer.error.code }}"}
    """
    host = await run(flow, host=ScriptedHost(model))

    assert host.outputs == {"text": "No idea", "why": "node_timeout"}


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("{}['key']", "KeyError: 'key'"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("next(iter([]))", "StopIteration"),
        ("raise ValueError('\\ud800')", "ValueError: ?"),
    ],
)
async def test_an_exception_names_the_node_and_the_line(statement, cause):
    host = await run(python_flow(f"def main():\n    pass\n    {statement}\n"))

    assert host.error.node == "code"
    assert cause in host.error.message
    assert host.error.message.endswith(f"(line 3: {statement})")


async def test_references_reach_into_values_and_json_text():
    flow = """
    inputs: {order: {type: object}, raw: {type: text}}
    nodes: {}
    outputs:
      last: "{{ inputs.order.lines[-1].sku }}"
      spaced: '{{ inputs.order["ship to"] }}'
      parsed: "{{ inputs.raw.a.0 }}"
      absent: "{{ inputs.order.coupon ?? null }}"
    """
    order = {"lines": [{"sku": "a"}, {"sku": "b"}], "ship to": "Oslo"}
    host = await run(flow, inputs={"order": order, "raw": '{"a": [false]}'})

    assert host.outputs == {"last": "b", "spaced": "Oslo", "parsed": False, "absent": None}


async def test_a_path_that_leads_nowhere_is_an_error():
    flow = """
    inputs: {order: {type: object}}
    nodes:
      say: {use: reply, with: {text: "To {{ inputs.order.address.town }}"}}
    """
    host = await run(flow, inputs={"order": {"address": {}}})

    assert str(host.error) == "node 'say': inputs.order.address has no 'town'"


async def test_events_hold_only_a_preview_of_large_outputs():
    host = await run(python_flow("def main(): return [{'text': 'x' * 10_000}] * 1_000"))

    (finished,) = host.of_type(NodeFinished)
    assert len(str(finished.outputs)) < 3_000
    assert len(host.outputs["result"]) == 1_000


def random_graph(seed):
    chance = random.Random(seed)
    nodes, edges = [], []
    for index in range(chance.randint(1, 25)):
        for source in chance.sample(nodes, min(len(nodes), chance.randint(0, 3))):
            port = chance.choice(["yes", "else", None]) if source.component == "router" else None
            edges.append(Edge(source.id, str(index), port, veto=chance.random() < 0.3))
        cases = [{"name": "yes", "when": [{"operator": "equals", "to": True}]}]
        router = Node(str(index), "router", {"value": chance.random() < 0.5, "cases": cases})
        model = Node(str(index), "model", {"prompt": str(chance.randint(0, 5))})
        nodes.append(
            chance.choice([router, model, Node(str(index), "reply", {"text": str(index)})])
        )
    return nodes, edges


def expected_to_run(nodes, edges):
    """The rule as the manual states it, applied in the order that the nodes were made."""
    ran = {}
    for node in nodes:
        entering = [edge for edge in edges if edge.target == node.id]
        taken = [edge for edge in entering if edge.port in ran.get(edge.source, ())]
        if not entering or (taken and all(edge in taken for edge in entering if edge.veto)):
            ran[node.id] = (None, "yes" if node.params.get("value") else "else")
    return ran


@pytest.mark.parametrize("seed", range(150))
async def test_any_graph_runs_just_the_nodes_that_the_rule_says(seed):
    async def model(request, write):
        for _ in range(int(request.messages[0].content)):
            write("word")
            await asyncio.sleep(0)

    nodes, edges = random_graph(seed)
    flow = Flow(Graph(tuple(nodes), tuple(edges)))
    validate(flow)

    host = await run(flow, host=ScriptedHost(model))

    expected = expected_to_run(nodes, edges)
    assert sorted(event.node for event in host.of_type(NodeStarted)) == sorted(expected)
    assert sorted(event.node for event in host.of_type(NodeFinished)) == sorted(n.id for n in nodes)
    replies = [node.id for node in nodes if node.component == "reply" and node.id in expected]
    assert host.text == "\n".join(replies)
    order = {(type(event), getattr(event, "node", "")): at for at, event in enumerate(host.notices)}
    for edge in edges:
        if edge.target in expected:
            assert order[NodeFinished, edge.source] < order[NodeStarted, edge.target]
