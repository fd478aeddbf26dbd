"""Finds the nodes that a chat leaves alone, such as those of a trial or of loading documents."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from flowpen.formats.langflow.export import SavedEdge
from flowpen.formats.langflow.resolution import Resolved


def strays(nodes: Mapping[str, Resolved], edges: Iterable[SavedEdge]) -> set[str]:
    """With a Chat Input, only what follows it runs, and the outputs, and all that those need."""
    starts = {name for name, node in nodes.items() if node.role == "chat input"}
    if not starts:
        return set()
    after, before = defaultdict(list), defaultdict(list)
    for edge in edges:
        after[edge.source].append(edge.target)
        before[edge.target].append(edge.source)
    ends = {name for name, node in nodes.items() if node.role in ("chat output", "text output")}
    loops = {name for name, node in nodes.items() if node.role == "loop"}
    needed = _reached(_reached(starts, after) | ends, before)
    # A loop's body may have leaves that lead nowhere.
    return nodes.keys() - _reached(needed | _reached(loops & needed, after), before)


def _reached(starts: set[str], neighbours: Mapping[str, list[str]]) -> set[str]:
    found, waiting = set(starts), list(starts)
    while waiting:
        for neighbour in neighbours[waiting.pop()]:
            if neighbour not in found:
                found.add(neighbour)
                waiting.append(neighbour)
    return found
