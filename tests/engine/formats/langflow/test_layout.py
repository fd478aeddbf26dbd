"""Loop, and the bodies that it makes of what follows it."""

import pytest

from tests.support import oracle, releases
from tests.support.langflow import (
    connect,
    problems,
    prompt,
    reply,
    router,
    run_here,
    same_replies,
    value,
)


@pytest.fixture
def flow():
    return oracle.export()


def loop_over(flow, source):
    loop = flow.add("LoopComponent")
    connect(flow, source, loop, "data")
    return loop


def parsed(flow, source, pattern="{text}", sep=","):
    parser = flow.add("ParserComponent", pattern=pattern, sep=sep)
    connect(flow, source, parser, "input_data")
    return parser


def rows(flow, *texts):
    return value(flow, "table", [{"text": text} for text in texts])


@pytest.mark.parametrize("texts", [[], ["a"], ["a", "b", "c"]])
async def test_a_body_runs_for_each_row_with_input_from_outside(flow, texts):
    loop = loop_over(flow, rows(flow, *texts))
    mark = flow.add("TextInput", input_value="!")
    flow.loop_back(prompt(flow, "{x}{y}", x=parsed(flow, (loop, "item")), y=mark), loop)
    reply(flow, prompt(flow, "[{x}]", x=parsed(flow, (loop, "done"))))
    assert await same_replies(flow) == [f"[{','.join(text + '!' for text in texts)}]"]


@pytest.mark.parametrize(("kind", "content"), [("text", "a"), ("record", {"text": "a"})])
async def test_a_lone_value_is_one_item(flow, kind, content):
    loop = loop_over(flow, value(flow, kind, content))
    flow.loop_back(parsed(flow, (loop, "item"), "<{text}>"), loop)
    reply(flow, (loop, "done"))
    assert "<a>" in (await same_replies(flow))[0]


async def test_nested_loops_with_none_one_and_many_items(flow):
    outer = loop_over(flow, rows(flow, "", "a", "b c d"))
    words = flow.add("SplitText", separator=" ", chunk_size=1, chunk_overlap=0)
    connect(flow, (outer, "item"), words, "data_inputs")
    inner = loop_over(flow, words)
    word, line = parsed(flow, (inner, "item")), parsed(flow, (outer, "item"))
    flow.loop_back(prompt(flow, "{x} in {y}", x=word, y=line), inner)
    flow.loop_back(parsed(flow, (inner, "done")), outer)
    reply(flow, parsed(flow, (outer, "done"), "[{text}]", ""))
    assert (await run_here(flow)).text == "[][a in a][b in b c d,c in b c d,d in b c d]"


async def test_a_loop_over_a_fixed_list_nests_when_its_body_uses_the_outer_item(flow):
    outer, inner = loop_over(flow, rows(flow, "a", "b")), loop_over(flow, rows(flow, "1", "2"))
    pair = prompt(flow, "{x}{y}", x=parsed(flow, (outer, "item")), y=parsed(flow, (inner, "item")))
    flow.loop_back(pair, inner)
    flow.loop_back(parsed(flow, (inner, "done")), outer)
    reply(flow, parsed(flow, (outer, "done"), sep=";"))
    assert (await run_here(flow)).text == "a1,a2;b1,b2"


async def test_a_reply_and_a_leaf_in_the_body_give_a_value_each_round(flow):
    loop = loop_over(flow, rows(flow, "a", "b"))
    text = parsed(flow, (loop, "item"))
    flow.loop_back(text, loop)
    said, leaf = reply(flow, text), prompt(flow, "({x})", x=text)
    last = reply(flow, parsed(flow, (loop, "done")))
    host = await run_here(flow)
    assert host.outputs == {said.id: ["a", "b"], leaf.id: ["(a)", "(b)"], last.id: "a,b"}
    assert host.text == "a\nb\na,b"


async def test_an_if_else_in_the_body_judges_every_round_afresh(flow):
    loop = loop_over(flow, rows(flow, *map(str, range(12))))
    node = router(flow, parsed(flow, (loop, "item")), "greater than", "9")
    flow.loop_back(node, loop, output="true_result")
    reply(flow, parsed(flow, (loop, "done")))
    assert (await run_here(flow)).text == "," * 10 + "10,11"


@pytest.mark.parametrize("release", ["1.2", "1.5", "1.7"])
async def test_an_old_loop(flow, release):
    loop = releases.add(flow, release, "LoopComponent")
    flow.connect(value(flow, "records", [{"text": "1+1"}, {"text": "2*3"}]), loop, "data")
    calculator = flow.add("CalculatorComponent")
    flow.connect(parsed(flow, (loop, "item")), calculator, "expression")
    flow.loop_back(calculator, loop)
    reply(flow, parsed(flow, (loop, "done"), "{result}"))
    assert (await run_here(flow)).text == "2,6"


async def test_a_failure_in_the_body_names_its_node(flow):
    loop = loop_over(flow, rows(flow, "a", "b"))
    flow.loop_back(parsed(flow, (loop, "item")), loop)
    broken = parsed(flow, (loop, "item"), "{")
    assert (await run_here(flow)).error.node == broken.id


def test_a_body_that_needs_the_loops_result_is_refused(flow):
    loop = loop_over(flow, rows(flow, "a"))
    both = prompt(flow, "{x}{y}", x=parsed(flow, (loop, "item")), y=parsed(flow, (loop, "done")))
    flow.loop_back(both, loop)
    assert problems(flow)[loop.id].startswith("cycle: its body needs what comes only when")


def test_a_node_in_two_separate_loops_is_refused(flow):
    first, second = (loop_over(flow, rows(flow, "a")) for _ in range(2))
    both = prompt(flow, "{x}{y}", x=parsed(flow, (first, "item")), y=parsed(flow, (second, "item")))
    assert first.id in problems(flow)[both.id]
