"""Switch, Iteration and Loop."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from flowpen.flow import Binding, Items, Ref, Template
from flowpen.formats.nested import binding_of
from flowpen.formats.ragflow.canvas import first_value
from flowpen.formats.ragflow.chain import first
from flowpen.formats.ragflow.steps import CONTENT, LINES, Steps, output_of
from flowpen.formats.ragflow.wiring import case_port

TEXT_TESTS = {
    "contains": "contains",
    "not contains": "not contains",
    "start with": "starts with",
    "end with": "ends with",
}
EQUALITIES = {"=": "equals", "≠": "not equals"}
_TESTS = TEXT_TESTS | EQUALITIES | {">": ">", "<": "<", "≥": ">=", "≤": "<="}
_SWITCH_TESTS = _TESTS | {"empty": "not truthy", "not empty": "truthy"}
_LOOP_TESTS = _TESTS | {"is": "equals", "is not": "not equals"}
_LOOP_TESTS |= {"empty": "empty", "not empty": "not empty"}
_MATCH = {"and": "all", "or": "any"}

Logic = Literal["and", "or"]


def nothing(steps: Steps) -> None:
    steps.gives[CONTENT] = steps.get("text", "text")


class _Item(Struct):
    cpn_id: str | None = None
    operator: str = ""
    value: Any = ""


class _Case(Struct):
    items: list[_Item] = []
    logical_operator: Logic | Literal[""] | None = None


class _Switch(Struct):
    conditions: Annotated[list[_Case], Meta(min_length=1)]


def switch(steps: Steps) -> None:
    """A case with no conditions never holds."""
    cases = []
    for index, case in enumerate(steps.part.read(_Switch).conditions):
        when = [_switch_test(steps, item) for item in case.items if item.cpn_id]
        match = _MATCH[case.logical_operator or "or"]
        cases.append(
            {"name": case_port(index), "when": when or [{"operator": "truthy"}], "match": match}
        )
    steps.add("router", cases=cases)


def _switch_test(steps: Steps, item: _Item) -> dict[str, Any]:
    value = steps.value(item.cpn_id or "")
    test = {
        "value": Template((value,), LINES) if steps.canvas.is_old else value,
        "operator": steps.choose(_SWITCH_TESTS, "operator", item.operator),
        "to": item.value,
    }
    if item.operator in TEXT_TESTS:
        return test | {"as_text": True, "case_sensitive": False}
    if item.operator in EQUALITIES:
        return test | {"cast": True}
    return test | {"orders_text": True} | ({} if "empty" in item.operator else {"if_null": False})


class _Collected(Struct):
    ref: str | None = None


class _Iteration(Struct):
    items_ref: str
    outputs: dict[str, _Collected] = {}


def iteration(steps: Steps) -> None:
    """A round that skips a collected component adds null, so that the lists stay in step."""
    given = steps.part.read(_Iteration)
    collected = {
        name: first(steps.value(each.ref), None) for name, each in given.outputs.items() if each.ref
    }
    steps.add("map", items=first(steps.value(given.items_ref), None))
    steps.amend(steps.id, body=steps.lowering.graph_in(steps.id, collected))
    steps.gives = {name: Ref(steps.id, name) for name in collected}


class _OldIteration(Struct):
    delimiter: str = ","


def old_iteration(steps: Steps) -> None:
    delimiters = [steps.part.read(_OldIteration).delimiter]
    text = steps.input(delimiters[0])
    items = steps.get("items", "split", "items", text=text, delimiters=delimiters, tidy=True)
    steps.gives[CONTENT] = steps.get(CONTENT, "map", items=items)
    results = Items(tuple(output_of(part.id) for part in steps.lowering.last_ones(steps.id)))
    body = steps.lowering.graph_in(steps.id, {CONTENT: Template((results,), LINES)})
    steps.amend(steps.id, body=body)


def iteration_item(steps: Steps) -> None:
    groups = {name: [Ref(steps.part.parent, name)] for name in ("item", "index")}
    steps.add("first_of", groups=groups)
    steps.gives = {name: Ref(steps.id, name) for name in groups}
    steps.gives["result"] = steps.gives["item"]


class _Operand(Struct):
    variable: str | None = None
    input_mode: Literal["constant", "variable"] = "constant"
    value: Any = None
    type: str = "string"
    operator: str = ""

    def binding(self, steps: Steps) -> Binding:
        is_named = self.input_mode == "variable"
        return first(steps.value(str(self.value)), None) if is_named else binding_of(self.value)


class _Loop(Struct):
    loop_variables: list[_Operand] = []
    loop_termination_condition: list[_Operand] = []
    logical_operator: Logic = "and"
    maximum_loop_count: Annotated[int, Meta(ge=0)] = 0


def loop(steps: Steps) -> None:
    """It tests before every round, and all of no conditions hold."""
    given, changes = steps.part.read(_Loop), []
    for each in given.loop_variables:
        if each.variable:
            steps.gives[each.variable] = kept = steps.session.keep(
                f"{steps.id}@{each.variable}", None
            )
            is_fixed = each.input_mode == "constant"
            value = first_value(each.type, each.value) if is_fixed else each.binding(steps)
            changes.append({"name": kept.output, "value": value})
    if changes:
        steps.add("assign", "variables", changes=changes)
    when = [_loop_test(steps, each) for each in given.loop_termination_condition]
    test = binding_of({"when": when, "match": _MATCH[given.logical_operator]})
    if not when and given.logical_operator == "and":
        steps.warn("no_rounds", "it has no condition, so as in RAGFlow it runs no round")
    steps.add("loop", max_rounds=given.maximum_loop_count, on_limit="stop", skip_if=test)
    exits = [part.id for part in steps.lowering.members(steps.id) if part.kind == "ExitLoop"]
    outputs = {"stop_if": test, "break": first(*(output_of(each, "_left") for each in exits))}
    steps.amend(steps.id, body=steps.lowering.graph_in(steps.id, outputs))


def _loop_test(steps: Steps, given: _Operand) -> dict[str, Any]:
    if not given.variable:
        raise steps.part.refusal("loop_termination_condition: one names no variable")
    return {
        "value": steps.value(given.variable),
        "operator": steps.choose(_LOOP_TESTS, "operator", given.operator),
        "to": given.binding(steps),
        "cast": True,
        "if_null": given.operator == "empty",
    }


def exit_loop(steps: Steps) -> None:
    owner = steps.canvas.parts.get(steps.part.parent)
    if not owner or owner.kind != "Loop":
        raise steps.part.refusal("it must be inside a Loop", "invalid_flow")
    steps.gives["_left"] = steps.get("text", "text")
