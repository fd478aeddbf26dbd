"""Cycles that are drawn through an If-Else."""

import pytest

from tests.support import oracle
from tests.support.langflow import (
    connect,
    problems,
    prompt,
    reply,
    router,
    run_here,
    value,
)


@pytest.fixture
def flow():
    return oracle.export()


def growing(flow, start, goal, **values):
    """Adds the start's text to what comes back, until the text is the goal."""
    grow = prompt(flow, "{so_far}{start}", start=start)
    check = router(flow, grow, "equals", goal, **values)
    connect(flow, (check, "false_result"), grow, "so_far")
    return grow, check


@pytest.mark.parametrize("goal", ["a", "aaa"])
async def test_it_repeats_until_the_condition_holds(flow, goal):
    _, check = growing(flow, flow.add("ChatInput"), goal)
    reply(flow, (check, "true_result"))
    assert (await run_here(flow, "a")).text == goal


async def test_at_the_limit_it_leaves_by_the_default_route(flow):
    limit = {"max_iterations": 4, "default_route": "true_result"}
    _, check = growing(flow, flow.add("ChatInput"), "never", **limit)
    reply(flow, (check, "true_result"))
    assert (await run_here(flow, "a")).text == "aaaa"


async def test_a_default_route_that_leads_back_fails_at_the_limit(flow):
    _, check = growing(flow, flow.add("ChatInput"), "never", max_iterations=3)
    reply(flow, (check, "true_result"))
    error = (await run_here(flow, "a")).error
    assert (error.code, error.node) == ("loop_limit", f"{check.id}/cycle")


async def test_the_way_back_has_steps_and_replaces_the_first_value(flow):
    draft = prompt(flow, "<{text}>", text=flow.add("ChatInput"))
    check = router(flow, draft, "contains", "!!")
    revise = prompt(flow, "{text}!!", text=(check, "false_result"))
    connect(flow, revise, draft, "text")
    again = reply(flow, prompt(flow, "again: {text}", text=(check, "false_result")))
    done = reply(flow, prompt(flow, "{x} = {y}", x=(check, "true_result"), y=draft))
    host = await run_here(flow, "a")
    assert host.outputs == {again.id: "again: <a>", done.id: "<<a>!!> = <<a>!!>"}
    assert host.text == "again: <a>\n<<a>!!> = <<a>!!>"


async def test_a_second_if_else_can_leave_early(flow):
    grow = prompt(flow, "{so_far}{start}", start=flow.add("ChatInput"))
    early = router(flow, grow, "equals", "bb", true_case_message="early")
    check = router(flow, (early, "false_result"), "equals", "aaa", true_case_message="late")
    connect(flow, (check, "false_result"), grow, "so_far")
    connect(flow, (check, "true_result"), reply(flow, (early, "true_result")), "input_value")
    assert [(await run_here(flow, text)).text for text in "ab"] == ["late", "early"]


async def test_one_cycle_after_another(flow):
    _, first = growing(flow, flow.add("ChatInput"), "aa")
    _, second = growing(flow, (first, "true_result"), "aaaaaa")
    reply(flow, (second, "true_result"))
    assert (await run_here(flow, "a")).text == "aaaaaa"


async def test_a_cycle_in_a_loop_starts_afresh_for_each_item(flow):
    loop = flow.add("LoopComponent")
    flow.connect(value(flow, "table", [{"text": "a"}, {"text": "aa"}]), loop, "data")
    _, check = growing(flow, (loop, "item"), "never", max_iterations=2, default_route="true_result")
    flow.loop_back(check, loop, output="true_result")
    result = flow.add("ParserComponent", pattern="{text}", sep=",")
    connect(flow, (loop, "done"), result, "input_data")
    assert (await run_here(flow)).outputs == {result.id: "aa,aaaa"}


async def test_a_failure_beside_another_node_in_a_cycle_names_its_node(flow):
    grow, check = growing(flow, flow.add("ChatInput"), "aaa")
    reply(flow, (check, "true_result"))
    parser = flow.add("ParserComponent", pattern="{")
    connect(flow, grow, parser, "input_data")
    assert (await run_here(flow, "a")).error.node == parser.id


def test_a_cycle_with_no_way_out_is_refused_with_its_nodes(flow):
    first = prompt(flow, "{x}{y}", y=flow.add("ChatInput"))
    second = prompt(flow, "{x}", x=first)
    connect(flow, second, first, "x")
    reply(flow, second)
    assert (
        f"cycle: is in a cycle that cannot be run: {first.id}, {second.id}."
        in problems(flow)[first.id]
    )
