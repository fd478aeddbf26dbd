import pytest

from flowpen.flow import Const, Fields, FirstOf, Items, Node, Ref
from tests.engine.compat.nodes import custom, native, run, source

RESULT = Ref("from", "result")
KIND = source("def out(self): return type(self.x).__name__")


def giving(expression, node_id="from"):
    return custom(node_id, source(f"def result(self): return {expression}"))


async def seen(producer, expression, x=RESULT, inputs=()):
    consumer = custom("to", source(f"def out(self): return {expression}", inputs), x=x)
    return (await run(producer, consumer)).outputs["to.out"]


@pytest.mark.parametrize(
    ("value", "expression", "expected"),
    [
        ("'hi'", "self.x.text", "hi"),
        ("Message('hi', sender='User')", "self.x.sender", "User"),
        ("{'n': {'m': 1}}", "self.x.data", {"n": {"m": 1}}),
        ("[{'n': 1}, {'n': 2}]", "[each.n for each in self.x]", [1, 2]),
        ("Table([{'n': 1}, {'n': 2}])", "int(self.x.n.sum())", 3),
    ],
)
async def test_an_output_of_our_own_nodes_arrives_as_langflow_would_give_it(
    value, expression, expected
):
    assert await seen(native("from", value), expression) == expected


@pytest.mark.parametrize("value", ["hi", {"n": 1}, [{"n": 1}]])
async def test_a_literal_stays_what_it_is(value):
    host = await run(custom("a", KIND, x=value))

    assert host.outputs["a.out"] == type(value).__name__


async def test_a_literal_that_stands_in_for_a_stopped_edge_stays_what_it_is():
    stops = giving("self.stop()")
    consumer = custom("to", KIND, x=FirstOf((RESULT, Const("saved"))), y=Ref("other", "result"))

    assert (await run(stops, giving(1, "other"), consumer, veto=False)).outputs["to.out"] == "str"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Message(text='hi', sender='User')", ["hi", "User"]),
        ("Data(inner=Data(n=1), note=Message(text='hi'))", {"inner": {"n": 1}, "note": "hi"}),
        ("[Data(n=1)]", [{"n": 1}]),
        ("DataFrame([{'n': 1}])", ["Table", [{"n": 1}]]),
    ],
)
async def test_our_own_nodes_get_the_engines_values(value, expected):
    code = """
from flowpen import Message, Table
def main(x):
    if isinstance(x, Message):
        return [x, x.fields["sender"]]
    return {"result": ["Table", x] if isinstance(x, Table) else x}
"""
    reader = Node("read", "python", inputs={"values": Fields({"x": RESULT})}, code=code)

    host = await run(giving(value), reader)

    assert host.outputs["read.result"] == expected


@pytest.mark.parametrize(
    ("value", "expression", "expected"),
    [
        ("'hi'", "type(self.x).__name__", "str"),
        ("{'n': (1, 2)}", "repr(self.x)", "{'n': (1, 2)}"),
        ("Data(n='a', text_key='n')", "self.x.get_text()", "a"),
        ("type('Sub', (Data,), {})(n=1)", "type(self.x).__name__", "Sub"),
        (
            "[Message(text='a'), 'b']",
            "[type(each).__name__ for each in self.x]",
            ["Message", "str"],
        ),
        ("DataFrame({'n': [1]}, text_key='n').astype('int8')", "str(self.x.n.dtype)", "int8"),
        ("DataFrame({'n': [1]}, text_key='n')", "self.x.text_key", "n"),
        ("Data(lock=__import__('threading').Lock())", "self.x.lock.locked()", False),
        ("(each for each in 'ab')", "list(self.x)", ["a", "b"]),
    ],
)
async def test_an_object_passes_intact_between_custom_nodes(value, expression, expected):
    assert await seen(giving(value), expression) == expected


@pytest.mark.parametrize(
    ("producer", "items"),
    [
        (giving("Data(items=[1])"), "self.x.items"),
        (giving("Message(text='', items=[1])"), "self.x.items"),
        (giving("DataFrame([{'l': [1]}])"), "self.x.l[0]"),
        (native("from", "{'items': [1]}"), "self.x.items"),
        (native("from", "Table([{'l': [1]}])"), "self.x.l[0]"),
    ],
)
async def test_the_changes_of_one_consumer_do_not_reach_the_next(producer, items):
    code = source(f"def out(self): {items}.append(2); return {items}")

    host = await run(
        producer, custom("a", code, x=RESULT), custom("b", code, x=RESULT, after=Ref("a", "out"))
    )

    assert host.outputs["a.out"] == host.outputs["b.out"] == [1, 2]


async def test_a_record_that_a_python_node_changed_arrives_changed():
    code = "def main(x): x['n'] = 2; return {'result': x}"
    changer = Node("change", "python", inputs={"values": Fields({"x": RESULT})}, code=code)
    reader = custom("to", source("def out(self): return self.x.n"), x=Ref("change", "result"))

    assert (await run(giving("Data(n=1)"), changer, reader)).outputs["to.out"] == 2


async def test_several_edges_into_one_input_make_one_list():
    both = Items((RESULT, Ref("more", "result")))
    reader = custom("to", source("def out(self): return [each.n for each in self.x]"), x=both)

    host = await run(giving("[Data(n=1), Data(n=2)]"), native("more", "{'n': 3}"), reader)

    assert host.outputs["to.out"] == [1, 2, 3]


async def test_a_table_input_gets_rows():
    producer = giving("DataFrame([{'n': 1}])")

    assert await seen(producer, "repr(self.x)", inputs=["TableInput(name='x')"]) == "[{'n': 1}]"
