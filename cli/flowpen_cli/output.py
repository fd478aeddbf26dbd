"""What the commands print."""

import re
import sys
from typing import Any, TextIO

import msgspec

from flowpen.errors import FlowpenError
from flowpen.events import Log

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def write(text: str, stream: TextIO | None = None) -> None:
    """A flow's text stays text: on a terminal, it cannot send escape sequences."""
    stream = stream or sys.stdout
    stream.write(_CONTROL_CHARACTERS.sub("\ufffd", text) if stream.isatty() else text)
    stream.flush()


def note(text: str) -> None:
    write(text + "\n", sys.stderr)


def print_json(value: Any) -> None:
    write(msgspec.json.format(msgspec.json.encode(value)).decode() + "\n")


def print_error(error: FlowpenError, *, as_json: bool) -> None:
    if as_json:
        print_json({"status": "failed", "error": error.problem, "problems": error.problems})
    else:
        note("\n".join(f"error: {problem}" for problem in error.problems))


def log(event: msgspec.Struct) -> None:
    if isinstance(event, Log):
        note(f"[{event.node}] {event.message}" if event.node else event.message)
