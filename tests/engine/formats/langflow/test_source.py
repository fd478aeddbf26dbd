"""Reading an export: its shapes, what its nodes run as, and what is refused."""

import copy
import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowpen import formats
from flowpen.errors import BadFlow, Refusal, TooLarge
from flowpen.needs import needs_of
from tests.support import oracle
from tests.support.langflow import (
    connect,
    load,
    problems,
    prompt,
    reply,
    router,
    run_here,
    same_replies,
)

SHOW = """
import json
from lfx.custom import Component
from lfx.io import BoolInput, DictInput, FloatInput, IntInput, NestedDictInput
from lfx.io import Output, SecretStrInput, StrInput
from lfx.schema import Message

class Show(Component):
    inputs = [
        StrInput(name="text"), IntInput(name="count"), FloatInput(name="share"),
        DictInput(name="pairs", is_list=True), StrInput(name="names", is_list=True),
        StrInput(name="hidden", value="class default"), StrInput(name="session_id"),
        SecretStrInput(name="token"), NestedDictInput(name="nested"), BoolInput(name="flag"),
    ]
    outputs = [Output(name="shown", display_name="Shown", method="show")]

    def show(self) -> Message:
        names = "text count share pairs names hidden session_id nested flag".split()
        return Message(text=json.dumps([getattr(self, name) for name in names] + [len(self.token)]))
"""


def greeting():
    flow = oracle.export()
    question = flow.add("ChatInput", id="in")
    text = flow.add("Prompt Template", id="text", template="{word}, {name}", word="Hello")
    flow.connect(question, text, "name")
    reply(flow, text, id="out")
    return flow


def template_of(export, node_id):
    (node,) = (node for node in export["data"]["nodes"] if node["id"] == node_id)
    return node["data"]["node"]["template"]


def grouped(export, inner_id, group_id):
    """The export with one node put in a group, as Langflow 1.0 saves that."""
    export = copy.deepcopy(export)
    nodes = export["data"]["nodes"]
    (inner,) = (node for node in nodes if node["id"] == inner_id)
    body = inner["data"]["node"]
    template = {
        f"{name}_{inner_id}": field | {"proxy": {"id": inner_id, "field": name}}
        for name, field in body["template"].items()
        if isinstance(field, dict)
    }
    outputs = [
        each
        | {"name": f"{inner_id}_{each['name']}", "proxy": {"id": inner_id, "name": each["name"]}}
        for each in body["outputs"]
    ]
    group = {
        "template": template,
        "outputs": outputs,
        "flow": {"data": {"nodes": [inner], "edges": []}},
    }
    nodes[nodes.index(inner)] = {
        "id": group_id,
        "data": {"id": group_id, "type": "GroupNode", "node": group},
    }
    for edge in export["data"]["edges"]:
        start, end = edge["data"]["sourceHandle"], edge["data"]["targetHandle"]
        if edge["source"] == inner_id:
            edge["source"] = group_id
            start.update(id=group_id, name=f"{inner_id}_{start['name']}")
        if edge["target"] == inner_id:
            edge["target"] = group_id
            proxy = {"id": inner_id, "field": end["fieldName"]}
            end.update(id=group_id, fieldName=f"{end['fieldName']}_{inner_id}", proxy=proxy)
    return export


async def test_saved_values_reach_custom_code_as_in_langflow():
    flow = oracle.export()
    node = flow.add_custom(
        SHOW, text="a\\nb", count="3", share="0.5", pairs=[{"a": 1}, {"b": 2}], names=["x\\ny"],
        hidden="saved", session_id="saved", nested={"k": [1]}, flag=True,
    )  # fmt: skip
    node.field("hidden")["show"] = False
    node.use_variable("token", "TOKEN")
    reply(flow, node)
    (text,) = await same_replies(flow, variables={"TOKEN": "12345"})
    assert json.loads(text)[-5:] == ["class default", "session-1", {"k": [1]}, True, 5]
    (need,) = needs_of(load(flow).lower(), frozenset())
    assert (need.kind, need.name, need.enters_code) == ("variable", "TOKEN", True)


async def test_a_variable_is_needed_only_where_no_edge_supplies_the_field():
    flow = greeting()
    flow.nodes[1].use_variable("word", "GREETING")
    flow.nodes[1].use_variable("name", "NAME")
    assert [need.name for need in needs_of(load(flow).lower(), frozenset())] == ["GREETING"]
    assert await same_replies(flow, "Ann", variables={"GREETING": "Hi"}) == ["Hi, Ann"]


async def test_notes_text_handles_and_other_ways_to_save_code_change_nothing():
    export = greeting().to_json() | {"endpoint_name": "greet"}
    export["data"]["nodes"].append({"id": "n", "type": "noteNode", "data": {"node": {}}})
    for edge in export["data"]["edges"]:
        del edge["data"]
    first, second = template_of(export, "in")["code"], template_of(export, "out")["code"]
    first["value"] = first["value"].split("\n")
    second["value"] = "\ufeff" + second["value"].replace("\n", "\r\n")
    source = load(export)
    assert (source.format, source.endpoint_name) == ("langflow", "greet")
    assert [node.runs_as for node in source.nodes] == ["native"] * 3
    assert (await run_here(export, "Ann")).text == "Hello, Ann"


async def test_the_outermost_group_has_the_last_word():
    export = grouped(greeting().to_json(), "text", "inner")
    template_of(export, "inner")["word_text"]["value"] = "Hey"
    assert await same_replies(export, "Ann") == ["Hey, Ann"]
    export = grouped(export, "inner", "outer")
    template_of(export, "outer")["word_text_inner"]["value"] = "Yo"
    assert (await run_here(export, "Ann")).text == "Yo, Ann"
    tweaks = {"outer": {"word_text_inner": "Hi"}}
    assert (await run_here(export, "Ann", tweaks=tweaks)).text == "Hi, Ann"


def test_a_group_cannot_hide_changed_code():
    export = grouped(greeting().to_json(), "text", "group")
    template_of(export, "group")["code_text"]["value"] += "\nprint('changed')"
    assert {node.id: node.runs_as for node in load(export).nodes}["text"] != "native"


def test_only_the_code_says_what_a_node_is():
    flow = oracle.export()
    custom, honest = flow.add_custom(SHOW), flow.add("CalculatorComponent")
    custom.body.update(edited=False, metadata=honest.body["metadata"])
    honest.body.update(edited=True, metadata={"code_hash": "0" * 12})
    export = flow.to_json()
    for node, label in zip(export["data"]["nodes"], ["CalculatorComponent", "Other"], strict=True):
        node["data"]["type"] = label
    assert [node.runs_as for node in load(export).nodes] == ["custom", "native"]
    assert [bool(node.code) for node in load(export).lower().graph.nodes] == [True, False]


def test_every_problem_is_named_at_once_and_the_nodes_are_still_listed():
    flow = greeting()
    flow.add("ScheduleTrigger", id="agent")
    flow.add("LoopComponent", id="tool").body["outputs"] = [{"name": "t", "method": "to_toolkit"}]
    flow.add("CalculatorComponent", id="method").output()["method"] = "_eval_expr"
    flow.add("CalculatorComponent", id="syntax").set(code="class (:")
    flow.add("CalculatorComponent", id="shape").body["template"] = []
    flow.add("CalculatorComponent", id="nameless").set(code="")
    flow.connect(flow.nodes[0], flow.add_custom(SHOW, id="fed"), "code")
    export = flow.to_json()
    export["data"]["nodes"][-2]["data"]["type"] = "Mystery"
    export["data"]["edges"][1]["source"] = "gone"
    assert {node: text.partition(":")[0] for node, text in problems(export).items()} == {
        "agent": "unsupported_component",
        "tool": "unsupported_setting",
        "method": "invalid_field",
        "syntax": "invalid_code",
        "shape": "invalid_flow",
        "nameless": "unknown_component",
        "fed": "invalid_field",
        "out": "dangling_edge",
    }
    runs_as = {node.id: node.runs_as for node in load(export).nodes}
    assert [runs_as[name] for name in ("agent", "nameless", "in")] == [
        "unsupported",
        "unsupported",
        "native",
    ]


def test_a_node_that_the_chat_does_not_need_is_left_alone_but_its_code_counts():
    flow = greeting()
    flow.add("OpenAIModel", id="trial")
    flow.connect(flow.add("TextInput", id="fed"), flow.add_custom(SHOW, id="custom"), "text")

    source = load(flow.to_json())

    assert [node.id for node in source.lower().graph.nodes] == ["in", "text", "out"]
    assert list(source.code) == ["custom"]


def test_two_nodes_cannot_share_an_id():
    flow = greeting()
    flow.add("TextInput", id="text")
    assert problems(flow)["text"].startswith("duplicate_node")


def test_half_an_emoji_in_a_field_does_not_stop_the_flow():
    export = greeting().to_json()
    template_of(export, "out")["sender_name"]["value"] = "\ud800"
    lowered = formats.load(json.dumps(export).encode()).lower()
    assert "\ufffd" in msgspec.json.encode(lowered).decode()


def test_a_template_cannot_multiply_a_value_without_limit():
    flow = greeting()
    flow.nodes[1].set(template="{word}" * 100_000, word="x" * 100_000)
    with pytest.raises(TooLarge):
        load(flow).lower()


@pytest.fixture(scope="module")
def everything():
    """An export with every native component, a group, a loop, a join and a cycle."""
    flow = greeting()
    question, text, _ = flow.nodes
    check = router(flow, text, "equals", "x")
    connect(flow, (check, "false_result"), text, "word")
    loop = flow.add("LoopComponent")
    connect(flow, (check, "true_result"), loop, "data")
    last = (loop, "item")
    for kind, field in [
        ("SplitText", "data_inputs"),
        ("TypeConverterComponent", "input_data"),
        ("ParserComponent", "input_data"),
        ("OpenAIModel", "input_value"),
        ("LanguageModelComponent", "input_value"),
        ("CalculatorComponent", "expression"),
    ]:
        connect(flow, last, last := flow.add(kind), field)
    flow.loop_back(last, loop)
    fork = router(flow, question, "equals", "y")
    memory = flow.add("Memory")
    prompt(flow, "{a}{b}{c}", a=(fork, "true_result"), b=(fork, "false_result"), c=memory)
    flow.add_custom(SHOW)
    export = grouped(flow.to_json(), last.id, "group")
    formats.from_document(export).lower()
    return export, list(_places(export))


_KEYS_THAT_COUNT = {
    "id", "type", "data", "node", "nodes", "edges", "template", "outputs", "flow", "proxy", "field",
    "value", "list", "show", "load_from_db", "name", "method", "source", "target", "sourceHandle",
    "targetHandle", "fieldName", "display_name", "tool_mode", "file_path",
}  # fmt: skip
ODD_VALUES = st.sampled_from(
    [
        None, True, False, 0, -1, 10**30, 1.5, float("inf"), "", "x", "{", "\ud800", "in", "text",
        "group", "$inputs", "item", "code", "table", "dict", "int", "file", [], [1], [[]], [{}], {},
        {"id": 1}, {"id": "group"}, {"value": []}, [{"name": [], "provider": {}}],
    ]
)  # fmt: skip


def _places(value, in_template=False):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if in_template or isinstance(key, int) or key in _KEYS_THAT_COUNT:
            yield value, key
            if isinstance(item, dict | list):
                yield from _places(item, key == "template" and not in_template)


@settings(derandomize=True, max_examples=600, deadline=None, database=None)
@given(st.lists(st.tuples(st.randoms(use_true_random=True), ODD_VALUES), min_size=1, max_size=4))
def test_a_mangled_export_is_lowered_or_refused(everything, changes):
    export, places = everything
    undo = []
    for dice, odd in changes:
        holder, key = dice.choice(places)
        undo.append((holder, key, holder[key]))
        holder[key] = odd
    try:
        assert formats.from_document(export).lower().outputs is not None
    except Refusal as refusal:
        assert isinstance(refusal, BadFlow) and refusal.problem.message
    finally:
        for holder, key, original in reversed(undo):
            holder[key] = original
