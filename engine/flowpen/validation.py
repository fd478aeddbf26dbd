"""Checks a lowered flow, whatever its format. It runs no tenant code and renders no template."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from difflib import get_close_matches
from functools import cache

import msgspec

from flowpen import limits, registry
from flowpen.component import Component, explain
from flowpen.errors import BadFlow, Problem, TooLarge
from flowpen.flow import (
    ERROR_PORT,
    INPUTS,
    RUN,
    VARIABLES,
    Binding,
    Flow,
    Graph,
    Node,
    Ref,
    refs_in,
)
from flowpen.plan import Plan

RUN_FACTS = ("id", "flow_id", "session_id")

_Reach = Callable[[Ref], str | None]
"""Says why a reference cannot be made from some place, or gives None if it can."""


def validate(flow: Flow) -> None:
    """Raise `BadFlow` with every problem of the first kind found."""
    nodes = list(flow.graph.walk())
    check_size(len(nodes), sum(len(graph.edges) for graph in _graphs(flow.graph)))
    BadFlow.raise_for(_id_problems(nodes))
    BadFlow.raise_for(problem for node in nodes for problem in _node_problems(node))
    BadFlow.raise_for(problem for graph in _graphs(flow.graph) for problem in _loose_ends(graph))
    outside = {INPUTS: [spec.name for spec in flow.inputs], VARIABLES: None, RUN: RUN_FACTS}

    def reach(ref: Ref) -> str | None:
        if ref.node in outside:
            return _lacks(ref.node.lstrip("$"), ref.output, outside[ref.node])
        if any(node.id == ref.node for node in nodes):
            return f"refers to '{ref.node}', which is inside the body of another node"
        return f"refers to '{ref.node}', but there is no such node"

    BadFlow.raise_for(_graph_problems(Plan(flow.graph), reach, owner=None))


def check_size(nodes: int, edges: int) -> None:
    for count, most, what in (nodes, limits.MAX_NODES, "nodes"), (edges, limits.MAX_EDGES, "edges"):
        if count > most:
            raise TooLarge(f"the flow has {count:,} {what}; the limit is {most:,}")


def choices(wrong: str, valid: Collection[str]) -> str:
    """The end of a message about an unknown name: what would have been right."""
    if close := get_close_matches(wrong[:100], valid, n=1):
        return f"did you mean '{close[0]}'?"
    return f"choose from: {', '.join(sorted(valid)[:30])}" if valid else "there are none"


def _graphs(graph: Graph, depth: int = 0) -> Iterator[Graph]:
    yield graph
    for node in graph.nodes:
        if node.body:
            if depth == limits.MAX_BODY_DEPTH:
                raise TooLarge(f"bodies nest more than {depth} deep", node=node.id)
            yield from _graphs(node.body, depth + 1)


def _id_problems(nodes: list[Node]) -> Iterator[Problem]:
    for node_id, count in Counter(node.id for node in nodes).items():
        if count > 1:
            yield Problem("duplicate_node", f"{count} nodes have this id", node_id)
        if not 0 < len(node_id) <= limits.MAX_ID_LENGTH or node_id.startswith("$"):
            rule = f"an id has 1 to {limits.MAX_ID_LENGTH} characters and does not start with $"
            yield Problem("invalid_flow", rule, node_id[: limits.MAX_ID_LENGTH])


@cache
def fields_of(component: type[Component]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(component)}


def _node_problems(node: Node) -> Iterator[Problem]:
    if node.component not in registry.names():
        hint = choices(node.component, registry.names())
        yield Problem("unknown_component", f"unknown component '{node.component}'; {hint}", node.id)
        return
    component = registry.load(node.component)
    for message in _field_problems(node, component):
        yield Problem("invalid_field", message, node.id)
    for needed, given, what in (
        (component.has_body, node.body is not None, "nodes of its own"),
        (component.has_code, node.code is not None, "code"),
    ):
        if needed != given:
            verb = "needs" if needed else "takes no"
            yield Problem("invalid_flow", f"'{node.component}' {verb} {what}", node.id)
    if node.retry and node.body and Plan(node.body).speakers:
        yield Problem("invalid_flow", "cannot be retried: it would repeat its replies", node.id)


def _field_problems(node: Node, component: type[Component]) -> Iterator[str]:
    fields = fields_of(component)
    given = {**node.params, **node.inputs}
    for name in given:
        if name not in fields:
            yield f"'{node.component}' has no field '{name}'; {choices(name, fields)}"
    for name, field in fields.items():
        if field.required and name not in given:
            yield f"the field '{name}' is required"
        elif name in node.params:
            try:
                msgspec.convert(node.params[name], field.type, strict=False)
            except msgspec.ValidationError as error:
                yield f"field '{name}': {explain(error)}"


def _loose_ends(graph: Graph) -> Iterator[Problem]:
    ids = {node.id for node in graph.nodes}
    for edge in graph.edges:
        for end, other in (edge.source, edge.target), (edge.target, edge.source):
            if end not in ids:
                message = f"is connected to '{end}', but there is no such node beside it"
                yield Problem("dangling_edge", message, other)


def _outputs_of(node: Node) -> Collection[str] | None:
    names = registry.load(node.component).output_names(node)
    return [*names, ERROR_PORT] if names is not None and node.on_error != "fail" else names


def _lacks(owner: str, name: str, names: Collection[str] | None) -> str | None:
    if names is None or name in names:
        return None
    return f"'{owner}' has no '{name}'; {choices(name, names)}"


def _graph_problems(plan: Plan, outer: _Reach, owner: str | None) -> Iterator[Problem]:
    if cycle := plan.cycle():
        yield Problem("cycle", f"is in a cycle: {' → '.join(cycle)}", cycle[0])
        return
    outputs = {node.id: _outputs_of(node) for node in plan.order}
    # Sets of nodes are integers, one bit a node, so that long chains stay cheap.
    bit = {node_id: 1 << index for index, node_id in enumerate(plan.nodes)}
    before: dict[str, int] = {}

    def reach_after(finished: int) -> _Reach:
        def reach(ref: Ref) -> str | None:
            if ref.node not in bit:
                return outer(ref)
            if not bit[ref.node] & finished:
                return f"refers to '{ref.node}', which does not run before it"
            return _lacks(ref.node, ref.output, outputs[ref.node])

        return reach

    for node in plan.order:
        before[node.id] = 0
        for edge in plan.entering[node.id]:
            before[node.id] |= before[edge.source] | bit[edge.source]
        reach = reach_after(before[node.id])
        ports = [Ref(edge.source, edge.port) for edge in plan.entering[node.id] if edge.port]
        yield from _ref_problems([*node.inputs.values(), *ports], reach, node.id)
        for name in node.defaults:
            if message := _lacks(node.id, name, outputs[node.id]):
                yield Problem("invalid_field", f"defaults: {message}", node.id)
        if node.body:
            yield from _graph_problems(plan.bodies[node.id], _inside(node, reach), node.id)
    yield from _ref_problems(plan.graph.outputs.values(), reach_after(-1), owner)


def _inside(owner: Node, outer: _Reach) -> _Reach:
    names = registry.load(owner.component).round_names(owner)
    return lambda ref: _lacks(owner.id, ref.output, names) if ref.node == owner.id else outer(ref)


def _ref_problems(bindings: Iterable[Binding], reach: _Reach, node: str | None) -> list[Problem]:
    messages = dict.fromkeys(reach(ref) for binding in bindings for ref in refs_in(binding))
    where = "" if node else "an output: "
    return [Problem("invalid_reference", where + text, node) for text in messages if text]
