"""Builds a flow in Python. What it makes is a document in Flowpen's own format."""

from typing import Any

from flowpen.component import Component


class NodeHandle:
    """`node["text"]` is a reference to that output, which also works inside an f-string."""

    def __init__(self, node_id: str) -> None:
        self.id = node_id

    def __getitem__(self, output: str) -> str:
        return f"{{{{ {self.id}.{output} }}}}"


class GraphBuilder:
    def __init__(self, document: dict[str, Any], ids: set[str]) -> None:
        self._document = document
        self._ids = ids
        document["nodes"] = {}

    def add(self, use: str | type[Component], id: str = "", /, **fields: Any) -> NodeHandle:
        """Add a built-in by its name, or a component class of the same script."""
        if isinstance(use, str):
            node = {"use": use, "with": fields}
        else:
            node = {"use": "python", "entry": use.__name__, "with": fields}
        if id in self._ids:
            raise ValueError(f"there is already a node '{id}'")
        stem = node_id = id or str(node.get("entry", use))
        number = 1
        while node_id in self._ids:
            number += 1
            node_id = f"{stem}_{number}"
        self._ids.add(node_id)
        self._document["nodes"][node_id] = node
        return NodeHandle(node_id)

    def configure(self, node: NodeHandle, **settings: Any) -> None:
        """Set what stands beside `with` in a flow file: `when`, `retry`, `on_error` and so on."""
        self._document["nodes"][node.id].update(settings)

    def body(self, node: NodeHandle) -> "GraphBuilder":
        """A builder for the body of a `map` or `loop` node."""
        return GraphBuilder(self._document["nodes"][node.id], self._ids)

    def output(self, name: str, value: Any) -> None:
        self._document.setdefault("outputs", {})[name] = value


class FlowBuilder(GraphBuilder):
    def __init__(self, name: str = "", description: str = "") -> None:
        super().__init__({"flowpen": 1, "name": name, "description": description}, set())

    def input(self, name: str, **declaration: Any) -> str:
        """Declare an input, with `type`, `default` or `required`. Returns a reference to it."""
        self._document.setdefault("inputs", {})[name] = declaration
        return NodeHandle("inputs")[name]

    def document(self, script: str) -> dict[str, Any]:
        """`script` is the source that defines the flow's component classes."""
        return _with_code(self._document, script)


def _with_code(graph: dict[str, Any], script: str) -> dict[str, Any]:
    filled = {"code": script, **graph} if "entry" in graph else dict(graph)
    if "nodes" in graph:
        filled["nodes"] = {name: _with_code(node, script) for name, node in graph["nodes"].items()}
    return filled
