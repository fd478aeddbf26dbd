"""Runs one node: makes its component, gives it its inputs and collects its outputs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from flowpen.compat.blocking import is_inert
from flowpen.compat.boundary import from_engine, to_engine
from flowpen.compat.component import Component
from flowpen.compat.custom_component import CustomComponent
from flowpen.compat.form import Output
from flowpen.compat.inputs import TableInput
from flowpen.compat.loader import compile_source, load_class
from flowpen.compat.message import Message
from flowpen.compat.vertex import Vertex, current_vertex
from flowpen.component import Context, Outputs
from flowpen.errors import RunError
from flowpen.flow import Fields
from flowpen.values import Table

Methods = Mapping[str, str | None]


async def run_node(
    context: Context, methods: Methods, values: dict[str, Any], title: str, entry: str
) -> Outputs:
    with fresh_component(context, methods, values, title, entry) as component:
        vertex = component.get_vertex()
        if isinstance(component, Component):
            results = await _compute(component, methods)
        else:
            built = await vertex.call(partial(component.build, **vars(component)["_parameters"]))
            results = dict.fromkeys(methods, built)
        return await outputs_of(results, vertex)


@contextmanager
def fresh_component(
    context: Context, methods: Methods, values: dict[str, Any], title: str, entry: str
) -> Iterator[CustomComponent]:
    """Of a class that is made anew, with its own copy of each value."""
    vertex = Vertex(context, methods, title)
    token = current_vertex.set(vertex)
    try:
        source = context.node.code or ""
        kind = load_class(source, entry or context.node.label)
        params = _params(kind, values, context)
        vertex.may_wait = compile_source(source).may_wait or not is_inert(params)
        yield configure(kind, vertex, params)
    finally:
        current_vertex.reset(token)
        vertex.send_messages()


def _params(kind: type[CustomComponent], values: dict[str, Any], context: Context) -> Outputs:
    given = context.node.inputs.get("values")
    bindings = given.fields if isinstance(given, Fields) else {}
    # These take rows, for which pandas need not be loaded.
    tables = {each.name for each in getattr(kind, "inputs", ()) if isinstance(each, TableInput)}
    return {
        name: from_engine(list(value), None)
        if name in tables and isinstance(value, Table)
        else from_engine(value, bindings.get(name))
        for name, value in values.items()
    }


def configure(
    kind: type[CustomComponent], vertex: Vertex, params: dict[str, Any]
) -> CustomComponent:
    """A component that has its inputs, and whose methods may be called."""
    component = kind(_id=vertex.id, _vertex=vertex, _parameters=params)
    if isinstance(component, Component):
        component.set_attributes(params)
        hidden = [each.value for each in component._inputs.values() if each.password]
        vertex.secrets.update(value for value in hidden if value and isinstance(value, str))
        component._pre_run_setup()
    return component


async def _compute(component: Component, methods: Methods) -> dict[str, Any]:
    """The class's outputs go first and in its order, as later ones may rely on earlier ones."""
    declared = [each.name for each in component.outputs if each.name in methods]
    for name, method in methods.items():
        output = component._outputs_map.setdefault(name, Output(name=name))
        output.method = method or output.method
        if not callable(getattr(component, output.method or "", None)):
            message = f"its code has no method '{output.method}' for the output '{name}'"
            raise RunError(message, code="invalid_code")
    results = {}
    for name in dict.fromkeys([*declared, *methods]):
        component._current_output = name
        results[name] = await component.resolve_output(name)
    return results


async def outputs_of(results: dict[str, Any], vertex: Vertex) -> Outputs:
    outputs = {}
    for name, result in results.items():
        if name in vertex.stopped:
            continue
        if isinstance(result, Message):
            result.flow_id = result.flow_id or vertex.graph.flow_id
            await vertex.stream_to(name, result)
        outputs[name] = to_engine(result)
    return outputs
