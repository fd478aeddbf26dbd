"""A conversation as Anthropic and Gemini take it: one system message, and two sides in turn."""

from itertools import groupby
from typing import Literal

from flowpen.llm import Turn

Side = Literal["user", "assistant"]


def sides(turns: list[Turn], instructions: str = "") -> tuple[str, list[tuple[Side, list[Turn]]]]:
    rules = [turn.content for turn in turns if turn.role == "system"]
    system = "\n\n".join(filter(str.strip, [*rules, instructions]))
    said = [turn for turn in turns if turn.role != "system" and not _is_empty(turn)]
    # A flow may put its whole prompt in the system message, but there must be a user's.
    if not said:
        return "", [("user", [Turn("user", system)])]
    if said[0].role == "assistant":
        said.insert(0, Turn("user", "(The conversation begins.)"))
    return system, [(side, list(own)) for side, own in groupby(said, _side_of)]


def _side_of(turn: Turn) -> Side:
    return "assistant" if turn.role == "assistant" else "user"


def _is_empty(turn: Turn) -> bool:
    return not (turn.content.strip() or turn.images or turn.calls or turn.role == "tool")
