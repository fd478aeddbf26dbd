"""Reads the flow files that the commands are given."""

import sys
from pathlib import Path

from flowpen.errors import BadInput
from flowpen.limits import MAX_FILE_BYTES


def read(path: str | None) -> bytes:
    """Standard input, if there is no path. One byte past the limit is enough to refuse a file."""
    try:
        if path is None:
            return sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        with Path(path).open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}", code="unreadable_file") from None


def is_script(path: str | None) -> bool:
    return path is not None and path.lower().endswith(".py")
