"""Decides which of the nodes that an author froze may give an earlier run's result."""

from msgspec.structs import replace

from flowpen.flow import Graph, Node
from flowpen.formats.langflow.resolved import Resolved

_OF_ONE_RUN = frozenset({"agent", "ask", "history", "recall", "remember", "run_flow", "write_file"})
"""These read or change a conversation, or give what only their own run can use."""


def with_freezing(lowered: Node, node: Resolved) -> Node:
    if not node.saved.frozen or node.role not in (None, "agent") or node.tool_method:
        return lowered
    is_bound = any(each.component in _OF_ONE_RUN for each in Graph((lowered,)).walk())
    return lowered if is_bound else replace(lowered, frozen=True)
