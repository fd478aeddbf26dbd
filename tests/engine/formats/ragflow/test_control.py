import random

import pytest

from flowpen.errors import BadFlow, RunError
from tests.support.ragflow import (
    Conversation,
    answering,
    asks,
    canvas,
    load,
    part,
    reply,
    says,
    sets,
    when,
)


@pytest.mark.parametrize(
    ("value", "operator", "operand", "holds"),
    [
        (5, "=", "5.0", True),
        ("Hi", "=", "hi", False),
        ("10", ">", "9", True),
        ("2026-01-02", "≥", "2026-01-10", False),
        (0, "empty", "", True),
        (["Apple"], "contains", "app", True),
        ("abc", "end with", "BC", True),
    ],
)
async def test_switch(value, operator, operand, holds):
    choice = when("env.x", operator, operand, "y", "n")
    document = canvas(s=choice, y=says("True"), n=says("False"), env={"x": value})
    assert await reply(document) == str(holds)


async def test_a_drawn_cycle_repeats_and_its_side_branch_speaks_each_round():
    document = canvas(
        add=sets("env.n", "+=", 1, "tell", "check"),
        tell=says("round{env.n}"),
        check=when("env.n", "<", "3", "add", "end"),
        end=says("done"),
        env={"n": 0},
    )
    host = await Conversation(document).say("hi")
    assert host.text == "round1\nround2\nround3\ndone"
    assert host.outputs == {"content": "done"}


async def test_in_a_cycle_a_reference_sees_the_round_before():
    document = canvas(
        write=asks("draft({critic@content})", "check"),
        check=when("write@content", "contains", "fix", "end", "critic"),
        critic=asks("fix", "write"),
        end=says("{write@content}/{critic@content}"),
    )
    assert await reply(document) == "draft(fix)/fix"


async def test_a_cycle_can_be_entered_in_two_places_and_left_for_a_join():
    document = canvas(
        start=when("sys.query", "=", "a", "a", "other"),
        other=when("sys.query", "=", "b", "b", "end"),
        a=sets("env.log", "append", "env.a", "b"),
        b=sets("env.n", "+=", 1, "check"),
        check=when("env.n", "<", "2", "a", "end"),
        end=says("{env.log}{env.n}"),
        env={"n": 0, "log": [], "a": 1},
    )
    assert [await reply(document, text) for text in "abc"] == ["[1, 1]2", "[1]2", "[]0"]


async def test_random_state_machines_take_the_path_that_a_walk_takes():
    """Each state counts, speaks, and chooses one of two others until the count is spent."""
    for seed in range(40):
        dice = random.Random(seed)
        size = dice.randint(1, 4)
        moves = [
            (dice.randrange(size), dice.randrange(size), dice.randint(1, 6)) for _ in range(size)
        ]
        parts = {}
        for at, (low, high, bound) in enumerate(moves):
            parts[f"add{at}"] = sets("env.n", "+=", 1, f"say{at}")
            parts[f"say{at}"] = says(str(at), f"stop{at}")
            parts[f"stop{at}"] = when("env.n", "≥", "7", "end", f"go{at}")
            parts[f"go{at}"] = when("env.n", "<", str(bound), f"add{low}", f"add{high}")
        walk = [0]
        while len(walk) < 7:
            low, high, bound = moves[walk[-1]]
            walk.append(low if len(walk) < bound else high)
        said = await reply(canvas(parts, end=says("end"), env={"n": 0}))
        assert said.split() == [*map(str, walk), "end"], seed


async def test_a_cycle_with_no_end_is_refused_or_stopped():
    with pytest.raises(BadFlow, match="cycle with no end"):
        load(canvas(a=says("a", "b"), b=says("b", "a"))).lower()
    never = canvas(
        a=sets("env.n", "+=", 1, "b"),
        b=when("env.n", ">", "0", "a", "c"),
        c=says("c"),
        env={"n": 0},
    )
    assert (await Conversation(never).say("hi")).error.code == "loop_limit"


async def test_a_loop_has_variables_and_asks_again_until_it_is_left():
    counter = {"variable": "n", "input_mode": "constant", "type": "number", "value": "10"}
    document = canvas(
        loop=part(
            "Loop", "end", loop_variables=[counter], logical_operator="or", maximum_loop_count=9
        ),
        start=part("LoopItem", "form", inside="loop"),
        form=part("UserFillUp", "check", inside="loop", tips="n is {loop@n}", inputs={"word": {}}),
        check=when("form@word", "=", "stop", "leave", "add", inside="loop"),
        leave=part("ExitLoop", inside="loop"),
        add=sets("loop@n", "+=", 1, inside="loop"),
        end=says("{loop@n}:{form@word}"),
    )
    talk = Conversation(document)
    hosts = [await talk.say("hi"), await talk.fill(word="go"), await talk.fill(word="stop")]
    assert [host.outcome.pause.message for host in hosts[:2]] == ["n is 10", "n is 11"]
    assert hosts[2].text == "11:stop"
    assert (await talk.say("again")).outcome.pause.message == "n is 10"


async def test_an_iteration_knows_its_item_by_short_names_and_needs_a_list():
    def over(items):
        return canvas(
            each=part("Iteration", items_ref="env.items"),
            item=part("IterationItem", "m", inside="each"),
            m=says("{index}={item}", "item", inside="each"),
            env={"items": items},
        )

    assert await reply(over(["a", "b"])) == "0=a\n1=b"
    assert "expected a list" in (await Conversation(over("ab")).say("hi")).error.message


async def test_an_error_takes_its_route_and_no_other():
    model = asks("hi", "fine", exception_method="goto", exception_goto=["failed"])
    document = canvas(m=model, fine=says("{m@content}"), failed=says("failed:{m@_ERROR}"))
    assert await reply(document) == "hi"
    assert await reply(document, model=answering(RunError("down"))) == "failed:down"


async def test_a_tools_default_is_said_to_the_user():
    def broken(request):
        raise RunError("down")

    default = {"exception_method": "comment", "exception_default_value": "No search today."}
    search = part("Retrieval", "end", query="sys.query", dataset_ids=["d"], **default)
    assert (
        await reply(canvas(s=search, end=says("Bye.")), search=broken) == "No search today.\nBye."
    )
