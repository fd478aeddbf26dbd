"""Decides which of the nodes that an author froze may give an earlier run's result."""

import re

from msgspec.structs import replace

from flowpen.flow import Graph, Node
from flowpen.formats.langflow.resolved import Resolved

_OF_ONE_RUN = frozenset({"agent", "ask", "history", "recall", "remember", "run_flow", "write_file"})
"""These read or change a conversation, or give what only their own run can use."""
_REACHES_ITS_RUN = re.compile(
    r"\.(?:update_|add_to_)?ctx\b|\.graph\.context\b|\ba?(?:send|store|add|get)_messages?\("
)
"""Code that shares values with other nodes, or sends, stores or reads chat messages."""


def with_freezing(lowered: Node, node: Resolved) -> Node:
    if not node.saved.frozen or node.role not in (None, "agent") or node.tool_method:
        return lowered
    source = node.known.source if node.known and node.on_lfx else node.code or ""
    steps = {each.component for each in Graph((lowered,)).walk()}
    is_bound = steps & _OF_ONE_RUN or _REACHES_ITS_RUN.search(source)
    return lowered if is_bound else replace(lowered, frozen=True)
