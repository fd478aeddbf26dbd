"""Gets the export of the graph that a script for `lfx run` builds. It runs in a sandbox."""

import ast
from typing import Any

from lfx.graph import Graph

from flowpen.errors import RunError
from flowpen.on_lfx.boundary import as_json


def export_of(graph: Any, script: str, module: str) -> dict[str, Any]:
    """`module` is the name that the script ran under."""
    if not isinstance(graph, Graph):
        raise RunError(
            "must give an lfx Graph, as `graph` or from `get_graph()`", code="not_a_flow"
        )
    export: dict[str, Any] = graph.dump()
    for node in export["data"]["nodes"]:
        component, body = graph.get_vertex(node["id"]).custom_component, node["data"]["node"]
        if component is not None and (kind := type(component)).__module__ == module:
            body["template"]["code"]["value"] = _source_of(kind.__name__, script)
            body["metadata"] = {"component_class_name": kind.__name__}
        for name, field in body["template"].items():
            if isinstance(field, dict) and component is not None:
                _settle(field, name, component)
    return as_json(export)


def _settle(field: dict[str, Any], name: str, component: Any) -> None:
    """What the script set counts even in a field that the editor hides, and names no variable."""
    if name in component._parameters and not callable(field.get("value")):
        field["show"] = True
    elif callable(field.get("value")):
        field["value"] = ""  # It is connected.


def _source_of(name: str, script: str) -> str:
    """The class with the imports and definitions that it uses, and not the making of the graph."""
    body = ast.parse(script).body
    defined = [(each, _defined_by(each)) for each in body]
    if not any(name in names for _, names in defined):
        message = f"the class {name} must be at the top level of the script"
        raise RunError(message, code="invalid_code")
    kept: set[ast.stmt] = set()
    needed = {name}
    while new := [each for each, names in defined if each not in kept and names & needed]:
        kept.update(new)
        needed |= {n.id for each in new for n in ast.walk(each) if isinstance(n, ast.Name)}
    return "\n".join(ast.unparse(each) for each in body if each in kept) + "\n"


def _defined_by(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.ClassDef(name) | ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
            return {name}
        case ast.Import(aliases) | ast.ImportFrom(_, aliases):
            return {(alias.asname or alias.name).partition(".")[0] for alias in aliases}
        case ast.Assign() | ast.AnnAssign():
            names = (each for each in ast.walk(statement) if isinstance(each, ast.Name))
            return {each.id for each in names if isinstance(each.ctx, ast.Store)}
    return set()
