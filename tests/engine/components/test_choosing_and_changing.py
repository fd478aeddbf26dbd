import pytest

from flowpen.flow import Flow, Graph, Node, Ref, StateSpec
from flowpen.validation import validate
from tests.support.agents import scripted
from tests.support.flows import run


async def alone(component, output, host=None, state=None, **params):
    graph = Graph((Node("it", component, params),), outputs={"out": Ref("it", output)})
    flow = Flow(graph, state=tuple(StateSpec(*each) for each in (state or {}).items()))
    validate(flow)
    return await run(flow, host=host)


@pytest.mark.parametrize(
    ("old", "change", "new"),
    [
        ("a", {"value": 0}, 0),
        ("a", {"value": None, "skip_null": True}, "a"),
        (True, {"operation": "clear"}, False),
        (None, {"operation": "clear", "type": "list"}, []),
        (None, {"operation": "append", "value": [1]}, [[1]]),
        ([1], {"operation": "extend", "value": [2, 3]}, [1, 2, 3]),
        ([1, 2], {"operation": "remove first"}, [2]),
        ([], {"operation": "remove last"}, []),
        (3, {"operation": "/=", "value": 2}, 1.5),
        (3, {"operation": "*=", "from_state": "x"}, 9),
    ],
)
async def test_assign_changes_the_state(old, change, new):
    done = await alone("assign", "values", state={"x": old}, changes=[{"name": "x", **change}])
    assert done.outputs["out"] == {"x": new}


@pytest.mark.parametrize(
    ("old", "change", "cause"),
    [
        ("a", {"operation": "append", "value": 1}, "expected list, got text"),
        (1, {"operation": "+=", "value": True}, "expected number, got boolean"),
        (1, {"operation": "/=", "value": 0}, "division by zero"),
        (1e308, {"operation": "*=", "value": 10}, "too large"),
        (1, {}, "no value was given"),
        (1, {"value": "1", "type": "number"}, "expected number, got text"),
        ([], {"operation": "append", "value": 1, "item_type": "text"}, "expected text"),
        (1, {"name": "y", "value": 1}, "state has no 'y'"),
    ],
)
async def test_assign_says_why_it_cannot(old, change, cause):
    done = await alone("assign", "values", state={"x": old}, changes=[{"name": "x", **change}])
    assert cause in done.error.message


async def test_a_change_sees_those_before_it():
    changes = [{"name": "a", "operation": "+=", "value": 1}, {"name": "b", "from_state": "a"}]
    done = await alone("assign", "values", state={"a": 1, "b": 0}, changes=changes)
    assert done.outcome.state == {"a": 2, "b": 2}


@pytest.mark.parametrize(("take", "expected"), [("existing", ""), ("truthy", "b")])
async def test_first_of_takes_the_first_existing_or_truthy_value(take, expected):
    done = await alone("first_of", "group", groups={"group": ["", 0, "b"]}, take=take)
    assert done.outputs["out"] == expected


@pytest.mark.parametrize(
    ("items", "steps", "expected"),
    [
        ([3, 1, 2], {"where": [{"operator": ">", "to": 1}], "sort": "asc"}, [2, 3]),
        ([1, 2, 3], {"nth": -1}, [3]),
        ([1, 2, 3], {"nth": 0}, []),
        ([1, 2, 3], {"sort": "desc", "head": 2}, [3, 2]),
        ([1, 2, 3], {"tail": 0}, []),
        ([1, 2, 3], {"tail": 5}, [1, 2, 3]),
        (
            [{"a": 1, "b": 2}, {"b": 2, "a": 1}, "1", 1],
            {"unique": True},
            [{"a": 1, "b": 2}, "1", 1],
        ),
        ([{"a": 2}, {}, {"a": 1}], {"sort": "asc", "sort_by": ["a"]}, [{}, {"a": 1}, {"a": 2}]),
    ],
)
async def test_list_operations(items, steps, expected):
    assert (await alone("list_operation", "items", items=items, **steps)).outputs["out"] == expected


async def test_a_strict_step_fails_out_of_range():
    done = await alone("list_operation", "first", items=[1], nth=2, strict=["nth"])
    assert done.error.message == "nth: 2 is out of range for 1 items"


@pytest.mark.parametrize(
    ("answer", "options", "expected"),
    [
        ("It is NOT URGENT.", {}, "2"),
        ("<think>urgent? urgent?</think>spam", {}, "3"),
        ("spam, or urgent. Spam.", {}, "3"),
        ('```json\n{"category_id": 2}\n```', {"answer_with": "id"}, "2"),
        ('{"category_name": "spam"}', {"answer_with": "id"}, "3"),
        ("No idea.", {"if_unclear": "first"}, "1"),
        ("No idea.", {"if_unclear": "last"}, "3"),
    ],
)
async def test_classify_reads_the_models_choice(answer, options, expected):
    names = enumerate(["urgent", "not urgent", "spam"], 1)
    categories = [{"id": str(index), "name": name} for index, name in names]
    port = f"category:{expected}"
    done = await alone(
        "classify", port, scripted(answer), text="Hi", categories=categories, **options
    )
    assert done.outputs == {"out": "Hi"}
