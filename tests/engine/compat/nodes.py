"""Builds flows around custom components, in the shape that the Langflow importer gives them."""

import re
import textwrap

from flowpen.flow import Binding, Const, Edge, Fields, Flow, Graph, Node, Ref, refs_in
from tests.support import flows

HEAD = """\
from lfx.custom import Component
from lfx.io import DataFrameInput, TabInput
from lfx.schema import Message
"""


def source(body, inputs=(), head=HEAD):
    """A class around the body. Each of its public methods is an output of the same name."""
    body = textwrap.dedent(body)
    names = re.findall(r"(?m)^(?:async )?def (?!update_)([a-z]\w*)", body)
    outputs = ", ".join(f"Output(name='{name}', method='{name}')" for name in names)
    fields = f"inputs = [{', '.join(inputs)}]\noutputs = [{outputs}]\n"
    return f"{head}class Mine(Component):\n{textwrap.indent(fields + body, '    ')}"


def custom(node_id, code, methods=None, label="", **values):
    code = textwrap.dedent(code)
    methods = methods or dict(re.findall(r"name=.(\w+)., method=.(\w+)", code))
    fields = {k: v if isinstance(v, Binding) else Const(v) for k, v in values.items()}
    params = {"methods": methods, "title": node_id}
    return Node(node_id, "langflow_component", params, {"values": Fields(fields)}, label, code=code)


def native(node_id, expression):
    """A node of our own, whose `result` is the value of the expression."""
    code = f"from flowpen import Message, Table\ndef main(): return {{'result': {expression}}}"
    return Node(node_id, "python", code=code)


def flow_of(*nodes, veto=True):
    """References become edges, and each output of a node with code is a result, `node.output`."""
    edges = tuple(
        Edge(ref.node, node.id, ref.output, veto=veto)
        for node in nodes
        for binding in node.inputs.values()
        for ref in refs_in(binding)
        if not ref.node.startswith("$")
    )
    outputs = {
        f"{node.id}.{name}": Ref(node.id, name)
        for node in nodes
        for name in node.params.get("methods", ["result"] if node.code else [])
    }
    return Flow(Graph(nodes, edges, outputs), objects_as_text=True)


async def run(*nodes, veto=True, **options):
    return await flows.run(flow_of(*nodes, veto=veto), **options)


async def result_of(body, inputs=(), **values):
    """The value of the output `out` of a component that runs alone."""
    return (await run(custom("a", source(body, inputs), **values))).outputs["a.out"]
