"""Editing Langflow's, Dify's and RAGFlow's files in their own formats."""

import json
import random
from contextlib import suppress
from copy import deepcopy

import pytest

from bench.dify_apps import DifyApp, condition
from flowpen.errors import Refusal
from tests.support import langflow, oracle
from tests.support.editing import File, add, configure, connect, disconnect, move, remove
from tests.support.flows import run
from tests.support.ragflow import canvas, reply, says, when
from tests.support.service import EXAMPLES, users_flow


def greeter():
    export = oracle.export()
    ask = export.add("ChatInput", id="ask")
    greet = export.add("Prompt Template", id="greet", template="Hello, {name}.")
    export.connect(ask, greet, "name")
    export.connect(greet, export.add("ChatOutput", id="say"), "input_value")
    return File(export.to_bytes())


def sorter():
    app = DifyApp("advanced-chat").branch("sort", [condition("sys.query", "contains", "fire")])
    app.answer("hot", "Hot", after="sort:true").answer("cold", "Cold", after="sort:false")
    app.iteration("each", "sys.files", "line.output", after="cold").template("line", "x").close()
    for node in app.nodes:
        node["position"] = {"x": 100, "y": 10}
    return File(app.file())


def switch():
    document = canvas(
        sort=when("sys.query", "contains", "fire", "hot", "cold"),
        hot=says("Hot"),
        cold=says("Cold"),
    )
    nodes = [
        {"id": key, "data": {"label": each["obj"]["component_name"], "form": each["obj"]["params"]}}
        for key, each in document["components"].items()
    ]
    lines = ("begin", "start", "sort"), ("sort", "Case 1", "hot"), ("sort", "end_cpn_ids", "cold")
    edges = [dict(zip(("source", "sourceHandle", "target"), each, strict=True)) for each in lines]
    return File(json.dumps(document | {"graph": {"nodes": nodes, "edges": edges}}).encode())


async def test_an_edited_langflow_file_gives_the_same_reply_on_lfx():
    changed = greeter().edit(
        add("Prompt Template", "shout", fields={"template": "{said} {end}", "end": "Bye."}),
        disconnect("greet", "say"),
        connect("greet", "shout.said"),
        connect("shout", "say.input_value"),
    )

    assert await langflow.same_replies(changed.document, "Ada") == ["Hello, Ada. Bye."]
    assert changed.view.warnings == []


def test_langflows_own_edges_are_written_again_as_they_were_and_nothing_else_changes():
    starter = File(oracle.starter("Basic Prompting"))
    edges = [(start, end) for start, end in starter.edges]

    again = starter.edit(*(each for edge in edges for each in (disconnect(*edge), connect(*edge))))

    def handles(file):
        return [each["data"] for each in file.document["data"].pop("edges")]

    assert handles(again) == handles(starter) != []
    assert again.document == starter.document


def test_a_langflow_file_says_what_it_cannot_take():
    file = greeter()

    assert "already reads 'greet'" in file.refusal(connect("ask", "say.input_value"))
    crowded = "".join(f"{{v{at}}}" for at in range(201))
    assert "at most 200 variables" in file.refusal(configure("greet", template=crowded))
    assert "needs a `field`" in file.refusal(connect("ask", "say"))
    assert "must be of type boolean" in file.refusal(configure("ask", should_store_message=[]))
    assert "has no `inputs` to set" in file.refusal({"op": "set_flow", "inputs": {"a": {}}})
    assert [each.code for each in file.edit(add("SplitText")).view.warnings] == ["no_source"]
    assert file.edit(remove("greet")).document["data"]["edges"] == []


async def test_a_member_of_a_langflow_group_is_changed_in_the_groups_field_too():
    document = greeter().document
    ask, *_ = nodes = document["data"]["nodes"]
    field = ask["data"]["node"]["template"]["input_value"]
    outer = field | {"value": "Bo", "proxy": {"id": "ask", "field": "input_value"}}
    form = {"template": {"outer": outer}, "flow": {"data": deepcopy(document["data"])}}
    nodes[:] = [{"id": "group", "data": {"type": "GroupNode", "node": form}}]
    document["data"]["edges"] = []
    grouped = File(json.dumps(document).encode())

    changed = grouped.edit(configure("ask", input_value="Cy"))

    assert (grouped.field("ask", "input_value").value, grouped.nodes["ask"].parent) == (
        "Bo",
        "group",
    )
    assert (await run(changed.flow)).text == "Hello, Cy."
    assert "ungroup it in Langflow" in grouped.refusal(remove("ask"))


async def test_a_dify_apps_branch_is_led_elsewhere():
    changed = sorter().edit(
        remove("hot"),
        remove("each"),
        connect("sort.true", "cold"),
        configure("cold", answer="Mild"),
    )

    assert (await run(changed.flow, "fire")).text == "Mild"
    assert changed.edges == {
        ("start.", "sort."): "order",
        ("sort.false", "cold."): "branch",
        ("sort.true", "cold."): "branch",
    }
    assert [node["id"] for node in changed.document["workflow"]["graph"]["nodes"]] == [
        "start",
        "sort",
        "cold",
    ]


def test_a_node_in_a_dify_loop_is_placed_from_the_loops_corner():
    moved = sorter().edit(move("line", 130, 50))

    assert moved.document["workflow"]["graph"]["nodes"][-1]["position"] == {"x": 30, "y": 40}
    assert (moved.nodes["line"].position.x, moved.nodes["line"].parent) == (130, "each")


async def test_ragflows_components_and_its_drawing_change_alike():
    changed = switch().edit(
        remove("hot"),
        connect("sort.Case 1", "cold"),
        disconnect("sort.else", "cold"),
        configure("cold", content=["Mild"]),
    )

    for part in "components", "graph":
        alone = {part: changed.document[part]}
        assert File(json.dumps(alone).encode()).edges == changed.edges
        assert await reply(alone, "fire") == "Mild"
    assert changed.edges == {("begin.", "sort."): "order", ("sort.Case 1", "cold."): "branch"}


def test_what_dify_and_ragflow_cannot_take_is_refused_by_name():
    for file in sorter(), switch():
        assert "does not take `add`; it takes: configure" in file.refusal(add("text"))
        assert "takes no `field`" in file.refusal(connect("hot", "cold.answer"))
        assert "say which `output`" in file.refusal(connect("sort", "cold"))
    assert "cross the border" in sorter().refusal(connect("hot", "line"))
    assert "use connect" in switch().refusal(configure("sort", conditions=[]))


@pytest.mark.parametrize(
    "name",
    ["langflow/chat_7.json", "ragflow/new_deep_research.json", "dify/fx_loop_contains_answer.yml"],
)
def test_a_users_file_is_drawn_whole_and_a_move_changes_nothing_else(name):
    file = File(users_flow(name).read_bytes())
    node = file.view.nodes[0]

    back = file.edit(move(node.id, 0, 0), move(node.id, node.position.x, node.position.y))

    assert file.nodes.keys() == {each.id for each in file.source.nodes}
    assert (back.view, back.flow) == (file.view, file.flow)


def places(value):
    for key, inner in enumerate(value) if isinstance(value, list) else value.items():
        yield value, key
        if isinstance(inner, dict | list):
            yield from places(inner)


@pytest.mark.parametrize(
    "make", [greeter, sorter, switch, lambda: File((EXAMPLES / "02-triage.yaml").read_bytes())]
)
def test_odd_files_and_operations_are_refused_or_applied_and_never_crash(make):
    file, chance, applied = make(), random.Random(1), 0
    odd = [None, "", "a", "{{", 1, True, [], ["a"], [{}], {}, {"a": 1}]
    ends = [*file.nodes, *(end for edge in file.edges for end in edge)]
    for _ in range(40):
        document = deepcopy(file.document)
        for holder, key in chance.sample(list(places(document)), 2):
            holder[key] = deepcopy(chance.choice(odd))
        node = chance.choice(file.view.nodes)
        names = [each.name for each in node.fields] or ["a"]
        operations = [
            configure(node.id, **{chance.choice(names): chance.choice(odd)}),
            connect(*chance.sample(ends, 2)),
            disconnect(*(edge := chance.choice(list(file.edges)))),
            add(node.type),
            move(node.id, 1, 2),
            remove(node.id),
        ]
        with suppress(Refusal):
            mangled = File(json.dumps(document).encode())
            for batch in [chance.choice(operations)], [disconnect(*edge), connect(*edge)]:
                applied += bool(mangled.edit(*batch))
    assert applied
