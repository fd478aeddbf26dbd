"""Puts answers that no edge orders in the order in which Dify streams them.

There, an answer takes its turn once the branches, containers and answers on some way to it are
over, which can be long before it runs. Here that moment is estimated from the nodes' types.
"""

from flowpen.formats.dify.canvas import CONTAINERS
from flowpen.formats.dify.step import Step

_SPEAKERS = ("answer", *CONTAINERS)
_SLOW = (
    *CONTAINERS, "llm", "agent", "tool", "http-request", "question-classifier",
    "parameter-extractor", "knowledge-retrieval", "human-input",
)  # fmt: skip


def in_reply_order(steps: list[Step]) -> list[Step]:
    """`steps` has each after its sources. Those that never speak come first in the result."""
    by_id = {step.id: step for step in steps}
    turn: dict[str, int] = {}
    end: dict[str, int] = {}
    for step in steps:
        sources = [by_id[link.source] for link in step.drawn.entering if link.source in by_id]
        moments = (end[each.id] if _holds_back(each) else turn[each.id] for each in sources)
        turn[step.id] = min(moments, default=0)
        start = max((end[each.id] for each in sources), default=0)
        end[step.id] = start + (1000 if step.drawn.type in _SLOW else 1)

    def place(step: Step) -> tuple[int, ...]:
        if step.drawn.type == "answer":
            return turn[step.id], end[step.id]
        return (end[step.id] - 1000, end[step.id]) if step.drawn.type in CONTAINERS else ()

    return sorted(steps, key=place)


def _holds_back(step: Step) -> bool:
    branches = step.exits is not None or step.drawn.common.error_strategy == "fail-branch"
    return branches or step.drawn.type in _SPEAKERS
