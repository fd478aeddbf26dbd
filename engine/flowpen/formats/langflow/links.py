"""Edges once their ends are known, and the walks over them that lowering needs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct

MODEL = "$model"
"""The port of a model itself. No value passes: the agent takes over the node's settings."""


class Link(Struct, frozen=True):
    source: str
    port: str
    """The output of our component, not Langflow's."""
    target: str
    field: str | None = None
    """None only puts the nodes in order."""
    enters: bool = False
    """Whether the source repeats a body, and the target is in it."""
    returns: bool = False
    """Whether the target repeats a body, and this is what a round gives it."""
    from_code: bool = False
    """Whether the source runs Langflow's code, and can give a model of its own by this port."""


def successors(links: Iterable[Link]) -> defaultdict[str, list[str]]:
    after = defaultdict(list)
    for link in links:
        if not link.returns:
            after[link.source].append(link.target)
    return after


def reachable(starts: Iterable[str], after: Mapping[str, list[str]]) -> set[str]:
    """The starts, and all that follows them."""
    found = set(starts)
    queue = list(found)
    for node_id in queue:
        new = set(after.get(node_id, ())) - found
        found |= new
        queue += new
    return found


def in_order(ids: Iterable[str], after: Mapping[str, list[str]]) -> list[str]:
    """Each node after its sources. Those in or behind a cycle are absent."""
    waiting = dict.fromkeys(ids, 0)
    for node_id in waiting:
        for target in after.get(node_id, ()):
            waiting[target] += 1
    order = [node_id for node_id, count in waiting.items() if not count]
    for node_id in order:
        for target in after.get(node_id, ()):
            waiting[target] -= 1
            if not waiting[target]:
                order.append(target)
    return order
