"""If-Else, and which nodes run behind it."""

import pytest

from tests.support import oracle, releases
from tests.support.langflow import connect, prompt, reply, router, run_here, same_replies

GATE = """
from lfx.custom import Component
from lfx.io import MessageTextInput, Output
from lfx.schema import Message

class Gate(Component):
    inputs = [MessageTextInput(name="text")]
    outputs = [
        Output(name="short", display_name="Short", method="when_short", group_outputs=True),
        Output(name="long", display_name="Long", method="when_long", group_outputs=True),
    ]

    def when_short(self) -> Message:
        self.stop("long" if len(self.text) < 4 else "short")
        return Message(text="short")

    def when_long(self) -> Message:
        return Message(text="long")
"""

GATHER = """
from lfx.custom import Component
from lfx.io import HandleInput, Output
from lfx.schema import Message

class Gather(Component):
    inputs = [HandleInput(name="parts", input_types=["Message"], is_list=True)]
    outputs = [Output(name="text", display_name="Text", method="gather")]

    def gather(self) -> Message:
        return Message(text="+".join(part.text for part in self.parts))
"""


def yes(node):
    return node, "true_result"


def no(node):
    return node, "false_result"


@pytest.fixture
def flow():
    return oracle.export()


@pytest.fixture
def question(flow):
    return flow.add("ChatInput")


@pytest.mark.parametrize(
    ("operator", "match_text", "case_sensitive", "texts"),
    [
        ("equals", "Go", True, ["Go", "go"]),
        ("equals", "Go", False, ["gO", "go!"]),
        ("not equals", "Go", False, ["stop", "GO"]),
        ("contains", "ell", True, ["hello", "HELLO"]),
        ("starts with", "he", False, ["Hello", "the"]),
        ("ends with", "?", True, ["why?", "?no"]),
        ("regex", r"a\d+", False, ["a12x", "A12"]),
        ("less than", "10", True, ["9.5", "ten"]),
        ("less than or equal", "10", True, [" 10 ", "11"]),
        ("greater than", "-1", True, ["0", "-1"]),
        ("greater than or equal", "1e2", True, ["100", "99"]),
    ],
)
async def test_each_operator(flow, question, operator, match_text, case_sensitive, texts):
    node = router(flow, question, operator, match_text, true_case_message="held")
    if operator != "regex":
        node.set(case_sensitive=case_sensitive)
    reply(flow, yes(node))
    reply(flow, no(node))
    assert [await same_replies(flow, text) for text in texts] == [["held"], [texts[1]]]


@pytest.mark.parametrize("release", ["1.1", "1.4", "1.5", "1.7"])
async def test_an_old_if_else_passes_on_only_its_message(flow, question, release):
    node = releases.add(flow, release, "ConditionalRouterComponent", match_text="Go")
    flow.connect(question, node, "input_text")
    reply(flow, prompt(flow, "yes<{a}>", a=yes(node)))
    reply(flow, prompt(flow, "no<{a}>", a=no(node)))
    assert await same_replies(flow, "Go") == ["yes<>"]
    await same_replies(flow, "go")


async def test_a_live_input_does_not_wake_a_dead_branch(flow, question):
    node = router(flow, question, "equals", "a")
    reply(flow, prompt(flow, "{x} {y}", x=yes(node), y=question))
    reply(flow, no(node))
    assert await same_replies(flow, "a") == ["a a"]
    assert await same_replies(flow, "b") == ["b"]


async def test_branches_meet_again_and_the_dead_one_has_its_saved_value(flow, question):
    node = router(flow, question, "equals", "a")
    left, right = prompt(flow, "L{x}", x=yes(node)), prompt(flow, "R{x}", x=no(node))
    joined = prompt(flow, "{x}/{y}/{z}", x=left, y=right, z=question)
    joined.set(x="saved")
    reply(flow, joined)
    assert await same_replies(flow, "a") == ["La//a"]
    assert await same_replies(flow, "b") == ["saved/Rb/b"]


@pytest.mark.parametrize(("text", "replies"), [("ab", ["Lab/ab"]), ("a", ["Ra/a"]), ("z", ["z"])])
async def test_a_join_behind_a_dead_branch_stays_dead(flow, question, text, replies):
    outer = router(flow, question, "starts with", "a")
    inner = router(flow, yes(outer), "ends with", "b")
    left, right = prompt(flow, "L{x}", x=yes(inner)), prompt(flow, "R{x}", x=no(inner))
    reply(flow, prompt(flow, "{x}{y}/{z}", x=left, y=right, z=question))
    reply(flow, no(outer))
    assert await same_replies(flow, text) == replies


@pytest.mark.parametrize(("text", "replies"), [("ab", ["ab ab"]), ("a", []), ("b", [])])
async def test_two_routers_must_both_let_a_node_run(flow, question, text, replies):
    first = router(flow, question, "contains", "a")
    second = router(flow, question, "contains", "b")
    reply(flow, prompt(flow, "{x} {y}", x=yes(first), y=yes(second)))
    assert await same_replies(flow, text) == replies


@pytest.mark.parametrize(("text", "said"), [("a", "1a"), ("b", "2b"), ("c", "3c")])
async def test_chained_routers_join_in_one_field(flow, question, text, said):
    first = router(flow, question, "equals", "a")
    second = router(flow, no(first), "equals", "b")
    answer = flow.add("ChatOutput")
    for number, way in enumerate([yes(first), yes(second), no(second)], 1):
        connect(flow, prompt(flow, f"{number}{{x}}", x=way), answer, "input_value")
    assert (await run_here(flow, text)).text == said


@pytest.mark.parametrize(("text", "said"), [("a", "La"), ("b", "Rb")])
async def test_branches_join_in_a_list(flow, question, text, said):
    node = router(flow, question, "equals", "a")
    gather = flow.add_custom(GATHER)
    flow.connect(prompt(flow, "L{x}", x=yes(node)), gather, "parts")
    flow.connect(prompt(flow, "R{x}", x=no(node)), gather, "parts")
    reply(flow, gather)
    assert await same_replies(flow, text) == [said]


@pytest.mark.parametrize(("text", "said"), [("ab", "short"), ("abcdef", "long")])
async def test_custom_code_branches_too(flow, question, text, said):
    gate = flow.add_custom(GATE)
    flow.connect(question, gate, "text")
    left, right = prompt(flow, "{x}", x=(gate, "short")), prompt(flow, "{x}", x=(gate, "long"))
    reply(flow, prompt(flow, "{x}{y}", x=left, y=right))
    assert (await run_here(flow, text)).text == said
