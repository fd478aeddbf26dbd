"""What an agent shows its model, cut to fit the context window."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from flowpen.llm import Turn

_IMAGE_TOKENS = 1_000
_TURN_TOKENS = 5
_BYTES_A_TOKEN = 3
"""About right for Chinese and for JSON, and cautious for English."""
_SHORTEST_RESULT = 100
_CUT = "\n[The rest was cut to fit the context window.]"


def tokens_in(text: str) -> int:
    length = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return length // _BYTES_A_TOKEN


def size_of(turn: Turn) -> int:
    calls = sum(tokens_in(call.name + call.arguments) + _TURN_TOKENS for call in turn.calls)
    return tokens_in(turn.content) + calls + len(turn.images) * _IMAGE_TOKENS + _TURN_TOKENS


@dataclass
class Memory:
    system: list[Turn]
    history: list[Turn]
    task: list[Turn]
    steps: list[Turn] = field(default_factory=list)

    def within(self, room: int) -> list[Turn]:
        """The oldest messages go first, and then the ends of the longest tool results."""
        room -= sum(map(size_of, (*self.system, *self.task)))
        steps = _shortened(self.steps, room)
        room -= sum(map(size_of, steps))
        start = len(self.history)
        while start and (room := room - size_of(self.history[start - 1])) >= 0:
            start -= 1
        # An answer whose question was cut off would mislead, and some providers refuse it.
        while 0 < start < len(self.history) and self.history[start].role != "user":
            start += 1
        return [*self.system, *self.history[start:], *self.task, *steps]


def _shortened(steps: list[Turn], room: int) -> list[Turn]:
    results = sorted(size_of(turn) for turn in steps if turn.role == "tool")
    room -= sum(size_of(turn) for turn in steps if turn.role != "tool")
    for index, size in enumerate(results):
        if size > (share := room // (len(results) - index)):
            return [_cut(turn, max(share, _SHORTEST_RESULT)) for turn in steps]
        room -= size
    return steps


def _cut(turn: Turn, tokens: int) -> Turn:
    if turn.role != "tool" or size_of(turn) <= tokens:
        return turn
    length = (tokens - _TURN_TOKENS) * _BYTES_A_TOKEN - len(_CUT)
    kept = turn.content.encode(errors="replace")[:length].decode(errors="ignore")
    return replace(turn, content=kept + _CUT)
