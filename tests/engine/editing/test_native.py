"""Drawing and editing a flow in Flowpen's own format."""

import pytest

from flowpen import registry
from flowpen.errors import TooLarge
from tests.support.editing import File, add, configure, connect, disconnect, move, remove
from tests.support.flows import flow_file, run

EMPTY = File(flow_file("nodes: {}"))
TRIAGE = File(
    flow_file("""
    nodes:
      ask: {use: chat_input}
      sort:
        use: router
        with:
          value: "{{ ask.message }}"
          cases: [{name: urgent, when: [{operator: contains, to: fire}]}]
      page: {use: text, when: sort.urgent, on_error: route, with: {text: Paging.}}
      sorry: {use: text, with: {text: "{{ page.error }}"}}
      say: {use: reply, after: ask, with: {text: 'Done: {{ page.text ?? sorry.text ?? "later" }}!'}}
    outputs: {way: "{{ sort.case }}", paged: "{{ page.text }}"}
    """)
)


async def test_a_flow_with_a_loop_is_built_from_nothing():
    built = EMPTY.edit(
        {
            "op": "set_flow",
            "inputs": {"names": {"type": "list"}},
            "outputs": {"all": "{{ map.text }}"},
        },
        add("map", position={"x": 10, "y": 20}, title="Each name"),
        add("text", parent="map", fields={"text": "Hello,"}),
        connect("inputs.names", "map.items"),
        connect("map.item", "text.text"),
        connect("text", "map.outputs"),
    )

    host = await run(built.flow, inputs={"names": ["Ada", "Bo"]})

    assert host.outputs == {"all": ["Hello,\nAda", "Hello,\nBo"]}
    assert built.edges == {
        ("map.item", "text.text"): "data",
        ("text.text", "map.outputs"): "return",
    }
    loop = built.nodes["map"]
    assert (loop.title, loop.position.x, built.nodes["text"].parent) == ("Each name", 10, "map")
    assert {each.name: each.in_body for each in loop.outputs} == {
        "text": False,
        "item": True,
        "index": True,
    }
    assert list(built.edit(remove("map")).nodes) == []


def test_edges_tell_branches_errors_and_order_from_data():
    assert TRIAGE.edges == {
        ("ask.message", "sort.value"): "data",
        ("sort.urgent", "page."): "branch",
        ("page.error", "sorry.text"): "error",
        ("page.text", "say.text"): "data",
        ("sorry.text", "say.text"): "data",
        ("ask.", "say."): "order",
    }


def test_removing_a_node_takes_out_its_references_and_leaves_the_words_around_them():
    without_page = TRIAGE.edit(remove("page"))
    without_both = without_page.edit(disconnect("sorry", "say"), disconnect("ask", "say"))

    assert without_page.field("say", "text").value == 'Done: {{ sorry.text ?? "later" }}!'
    assert without_page.view.outputs == {"way": "{{ sort.case }}"}
    assert without_both.document["nodes"]["say"] == {
        "use": "reply",
        "with": {"text": "Done: later!"},
    }


def test_an_agent_is_given_several_tools():
    tools = [add(kind, settings={"tool_mode": True}) for kind in ("calculator", "current_time")]
    links = connect("calculator", "agent.tools"), connect("current_time", "agent.tools")

    built = EMPTY.edit(add("agent"), *tools, *links, links[0])

    assert (list(built.edges.values()), built.problems) == (["tool", "tool"], [])
    assert len(built.field("agent", "tools").value) == 2


def test_problems_are_at_their_fields():
    broken = TRIAGE.edit(
        add("retrieve", fields={"top_n": 0}), configure("say", text="{{ ask.mesage }}")
    )

    assert {(each.node, each.field) for each in broken.problems} == {
        ("retrieve", "bases"),
        ("retrieve", "query"),
        ("retrieve", "top_n"),
        ("say", "text"),
    }


@pytest.mark.parametrize(
    ("operation", "said"),
    [
        (add("modle"), "did you mean 'model'?"),
        (add("text", "ask"), "'ask_2' is free"),
        (add("text", "1 b"), "starts with a letter"),
        (add("text", parent="ask"), "must be a map or a loop"),
        (add("text", code="x"), "takes no code"),
        (add("text", settings={"retry": 3}), "retry: expected an object"),
        (configure("say", txt="a"), "did you mean 'text'?"),
        (connect("sort", "say.text"), "it has: urgent, else, case, matched"),
        (connect("page.text", "sort.value"), "'{{ ask.message ?? page.text }}' to join branches"),
        (disconnect("ask", "page"), "it has: sort.urgent → *"),
        ({"op": "delete"}, "choose from: add, configure"),
        ({"op": "remove", "id": "ask"}, "it takes: node"),
    ],
)
def test_a_refusal_names_the_operation_and_what_would_be_valid(operation, said):
    refusal = TRIAGE.refusal(move("ask", 1, 2), operation)

    assert "operation 2" in refusal
    assert said in refusal


def test_every_component_can_be_added_and_has_a_schema_that_stands_alone():
    built = EMPTY.edit(*map(add, sorted(registry.names())))

    assert {node.type for node in built.view.nodes} == registry.names()
    assert "$ref" not in repr(built.view)


def test_secrets_are_not_shown():
    typed = EMPTY.edit(
        add("sql", fields={"password": "hunter2"}),
        add("http_request", fields={"headers": {"Authorization": "Bearer hunter2"}}),
        add("email"),
        {"op": "configure", "node": "email", "variables": {"password": "MAIL"}},
    )

    assert "hunter2" not in repr(typed.view)
    assert typed.field("sql", "password").is_set
    assert typed.field("email", "password").variable == "MAIL"


def test_yaml_aliases_come_apart_and_lost_comments_are_reported():
    nodes = "nodes: {a: &same {use: text, with: {text: 'é # no comment'}}, b: *same}"

    plain = File(flow_file(nodes)).edit(configure("a", text="other"))
    commented = File(flow_file(f"{nodes} # Why.")).edit(move("a", 1, 1))

    assert (plain.field("b", "text").value, plain.remarks) == ("é # no comment", [])
    assert [each.code for each in commented.remarks] == ["comments_lost"]


def test_a_batch_cannot_go_over_a_large_flow_again_and_again():
    large = EMPTY.edit(add("text", "large", fields={"text": "a" * 1_000_000}))

    with pytest.raises(TooLarge, match="send it in parts"):
        large.edit(*[add("text", "small"), remove("small")] * 100)
