"""RAGFlow's canvases: the current DSL, and the older one that cycles through Answer nodes."""

from typing import Any


def is_canvas(document: Any) -> bool:
    """A bare drawing has the keys of a Langflow graph, but its nodes have labels."""
    match document:
        case {"flowpen": _} | {"kind": "app"}:
            return False
        case {"dsl": _} | {"components": dict()} | {"graph": {"nodes": _}}:
            return True
        case {"nodes": [{"data": {"label": str()} as data}, *_]}:
            return "node" not in data
    return False
