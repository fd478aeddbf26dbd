"""Keeps the secrets that a run was given out of what it reports.

This stops accidents, such as a logged header. Code that holds a secret can always disguise it.
"""

import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "********"

# A shorter value would match ordinary words and numbers.
_SHORTEST_SECRET = 6
_CUT = "…"


class Masker:
    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {
            form
            for secret in map(str.strip, secrets)
            if len(secret) >= _SHORTEST_SECRET
            for form in (secret, quote(secret), quote_plus(secret), json.dumps(secret)[1:-1])
        }
        self._forms = sorted(forms, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, self._forms))) if forms else None
        self._held = ""

    def __bool__(self) -> bool:
        return self._pattern is not None

    def text(self, text: str) -> str:
        if self._pattern is None:
            return text
        text = self._pattern.sub(MASK, text)
        # A preview may have been cut in the middle of a secret.
        if text.endswith(_CUT) and (begun := self._begun(text[:-1])) >= _SHORTEST_SECRET:
            return text[: -begun - 1] + MASK + _CUT
        return text

    def value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if self and isinstance(value, list):
            return [self.value(item) for item in value]
        if self and isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        return value

    def piece(self, piece: str) -> str:
        """The next piece of a stream. An end that may begin a secret is held back."""
        text = self.text(self._held + piece)
        ready = len(text) - self._begun(text)
        self._held = text[ready:]
        return text[:ready]

    def rest(self) -> str:
        """What was still held back when the stream ended."""
        rest, self._held = self._held, ""
        return rest

    def _begun(self, text: str) -> int:
        """The length of the longest end of the text that a secret starts with."""
        longest = 0
        for form in self._forms:
            start = max(0, len(text) - len(form) + 1)
            while (start := text.find(form[0], start)) >= 0 and not form.startswith(text[start:]):
                start += 1
            if start >= 0:
                longest = max(longest, len(text) - start)
        return longest
