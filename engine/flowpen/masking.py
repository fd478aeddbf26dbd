"""Keeps the secrets that a run was given out of what it reports.

This stops accidents, such as a logged header. Code that holds a secret can always disguise it, so
masking loses nothing by being done in the sandbox, where it costs only the run's own time.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus

from msgspec.structs import replace

from flowpen.errors import Problem
from flowpen.events import (
    Log,
    NodeFinished,
    Thought,
    Token,
    ToolFinished,
    ToolProgress,
    ToolStarted,
)
from flowpen.host import ChatMessage, Notice, Outcome
from flowpen.values import CUT

MASK = "********"

# A shorter value would match ordinary words and numbers.
_SHORTEST_SECRET = 6


class Masker:
    def __init__(self, secrets: list[str]) -> None:
        self._forms = _forms_of(secrets)
        # What is printed arrives a line at a time. Elsewhere one line alone may be ordinary text.
        self._log_forms = _forms_of(
            [*secrets, *(line for each in secrets for line in each.split("\n"))]
        )
        self._held = ""

    def notice(self, notice: Notice) -> Notice | None:
        """None for a token that is held back whole."""
        match notice:
            case Token():
                return Token(text) if (text := self.piece(notice.text)) else None
            case ChatMessage() | Thought():
                return replace(notice, text=self.value(notice.text))
            case Log() | ToolProgress():
                return replace(notice, message=_masked(notice.message, self._log_forms))
            case NodeFinished():
                inputs, outputs, error = self.value((notice.inputs, notice.outputs, notice.error))
                return replace(notice, inputs=inputs, outputs=outputs, error=error)
            case ToolStarted():
                return replace(notice, arguments=self.value(notice.arguments))
            case ToolFinished():
                result, error = self.value((notice.result, notice.error))
                return replace(notice, result=result, error=error)
        return notice

    def rest(self) -> str:
        """What was still held back when the reply ended."""
        rest, self._held = self._held, ""
        return rest

    def outcome(self, outcome: Outcome) -> Outcome:
        if error := outcome.error:
            error = Problem(error.code, self.value(error.message), error.node)
        if pause := outcome.pause:
            fields = (replace(each, default=self.value(each.default)) for each in pause.fields)
            pause = replace(pause, message=self.value(pause.message), fields=tuple(fields))
        outputs, state = self.value((outcome.outputs, outcome.state))
        return replace(outcome, outputs=outputs, error=error, state=state, pause=pause)

    def value(self, value: Any) -> Any:
        if isinstance(value, str):
            return _masked(value, self._forms)
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        if isinstance(value, dict):
            return {self.value(key): self.value(item) for key, item in value.items()}
        if type(value) in (int, float):
            with suppress(ValueError):  # It has too many digits to be written at all.
                return masked if MASK in (masked := self.value(str(value))) else value
        return value

    def piece(self, piece: str) -> str:
        """The next piece of the reply. An end that may begin a secret is held back."""
        text = _masked(self._held + piece, self._forms)
        ready = len(text) - _begun(text, self._forms)
        self._held = text[ready:]
        return text[:ready]


def _forms_of(secrets: Iterable[str]) -> list[str]:
    """The longest first, since one may hold another."""
    kept = {secret for secret in map(str.strip, secrets) if len(secret) >= _SHORTEST_SECRET}
    return sorted({form for each in kept for form in _spellings(each)}, key=len, reverse=True)


def _spellings(secret: str) -> Iterator[str]:
    yield from (secret, quote(secret), quote(secret, safe=""), quote_plus(secret))
    yield from (json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1])
    # As PHP and .NET write base64 in JSON.
    yield from (secret.replace("/", "\\/"), secret.replace("+", "\\u002B"))
    # Python escapes a single quote only in text that has a double one too.
    for before in "", '"':
        text, start = before + secret, len(before) + 1
        yield from (repr(text)[start:-1], ascii(text)[start:-1])
        yield repr(text.encode())[start + 1 : -1]


def _masked(text: str, forms: list[str]) -> str:
    for form in forms:
        text = text.replace(form, MASK)
    # Text may have been cut in the middle of a secret.
    *parts, last = text.split(CUT)
    for index, part in enumerate(parts):
        if (begun := _begun(part, forms)) >= _SHORTEST_SECRET:
            parts[index] = part[:-begun] + MASK
    return CUT.join([*parts, last])


def _begun(text: str, forms: list[str]) -> int:
    """The length of the longest end of the text that a secret starts with."""
    longest = 0
    for form in forms:
        start = max(0, len(text) - len(form) + 1)
        while (start := text.find(form[0], start)) >= 0 and not form.startswith(text[start:]):
            start += 1
        if start >= 0:
            longest = max(longest, len(text) - start)
    return longest
