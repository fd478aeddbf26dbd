"""Decides which of Langflow's built-ins run as the installed lfx's copies."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from flowpen.formats.langflow.builtins import NATIVE
from flowpen.formats.langflow.export import SavedEdge, SavedNode
from flowpen.formats.langflow.known_code import KnownCode
from flowpen.formats.langflow.resolved import Resolved, choose_tools
from flowpen.formats.source import NodeInfo
from flowpen.on_lfx import builtins as long_tail

_PASS_TO_NATIVE = (
    *("Message", "Text", "str", "Data", "JSON", "DataFrame", "Table"),
    *("Tool", "BaseTool", "StructuredTool", "LanguageModel"),
)
_OBJECTS = frozenset(
    {
        *("BaseChatMemory", "BaseChatMessageHistory", "BaseRetriever", "Embeddings", "Memory"),
        *("Retriever", "TextSplitter", "VectorStore"),
    }
)
"""What custom code can give, and only lfx's built-ins can take."""


def installed_copy(saved: SavedNode, known: KnownCode) -> Resolved:
    info, name = NodeInfo(saved.id, saved.type, "lfx"), long_tail.todays_name(known.class_name)
    return Resolved(saved, info, known=known, class_name=name)


def _has_copy(known: KnownCode) -> bool:
    return long_tail.bundle_of(long_tail.todays_name(known.class_name)) is not None


def is_discontinued(known: KnownCode) -> bool:
    """Only the file still has such a built-in's code, so that runs as any custom code would."""
    name = known.class_name
    return name not in NATIVE and not long_tail.needs_server(name) and not _has_copy(known)


def follow_onto_lfx(
    nodes: dict[str, Resolved], edges: Sequence[SavedEdge], used: Mapping[str, Collection[Any]]
) -> None:
    """A native node runs there too if an edge carries an object that it cannot give or take."""
    around = defaultdict(list)
    for edge in edges:
        if edge.source in nodes and edge.target in nodes:
            around[edge.source].append((edge, edge.target))
            around[edge.target].append((edge, edge.source))
    waiting = [node_id for node_id, node in nodes.items() if node.on_lfx or node.on_our_sdk]
    for node_id in waiting:
        for edge, other_id in around[node_id]:
            other = nodes[other_id]
            known = other.known if other.builtin and other.builtin.may_be_tool else None
            is_free = known and _has_copy(known) and not long_tail.needs_server(known.class_name)
            is_read = other.builtin and (
                other_id == edge.source or edge.field not in other.builtin.ignores
            )
            if known and is_free and is_read and _is_foreign(edge, nodes[edge.source]):
                nodes[other_id] = moved = installed_copy(other.saved, known)
                moved.problems = list(choose_tools(moved, used[other_id]))
                waiting.append(other_id)


def _is_foreign(edge: SavedEdge, source: Resolved) -> bool:
    if not (output := source.saved.outputs.get(edge.output or "")):
        return False
    types = source.types_of(output.name)
    if source.on_lfx:
        return bool(types) and not any(kind in _PASS_TO_NATIVE for kind in types)
    if source.on_our_sdk:
        return not _OBJECTS.isdisjoint(types)
    return source.port(output.name) is None
