"""Executes a script that builds a flow. Like all tenant code, it does so in a sandbox."""

from typing import Any

from flowpen import tenant_code
from flowpen.builder import FlowBuilder
from flowpen.errors import RunError


async def build(script: str, for_lfx: bool) -> dict[str, Any]:
    module = await tenant_code.call(tenant_code.run_module, script)
    if callable(get_graph := getattr(module, "get_graph", None)):
        graph = await tenant_code.call(get_graph)
    else:
        graph = getattr(module, "graph", None)
    if for_lfx and not isinstance(graph, FlowBuilder):
        from flowpen.on_lfx.scripts import export_of

        return {"document": export_of(graph, script, module.__name__)}
    if not isinstance(graph, FlowBuilder):
        message = "must give a flowpen.FlowBuilder, as `graph` or from `get_graph()`"
        raise RunError(message, code="not_a_flow")
    return {"document": graph.document(script)}
