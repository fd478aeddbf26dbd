"""Reads the files that the commands are given."""

import os
import sys
from pathlib import Path

from flowpen.errors import BadInput, TooLarge
from flowpen.files import File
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


def as_input(path: str) -> File:
    if len(data := read(path)) > MAX_FILE_BYTES:
        raise TooLarge(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MiB")
    return File(os.fsencode(Path(path).name).decode(errors="replace"), data=data)


def is_script(path: str | None) -> bool:
    return path is not None and path.lower().endswith(".py")
