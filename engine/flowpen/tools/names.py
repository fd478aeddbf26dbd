"""Names that every provider of models accepts, and that no two tools share."""

import re
import unicodedata
import zlib
from collections.abc import Iterable

_MAX_LENGTH = 64


def valid_name(name: str) -> str:
    """The same name always gives the same result. A checksum stands for what had to be dropped."""
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c)
    )
    valid = re.sub(r"[^A-Za-z0-9_-]+", "_", letters.strip())
    if not letters.isascii() or len(valid) >= _MAX_LENGTH or not valid:
        stem = valid.strip("_")[: _MAX_LENGTH - 14] or "tool"
        valid = f"{stem}_{zlib.crc32(name.encode(errors='replace')):08x}"
    return valid if re.match(r"[A-Za-z_]", valid) else f"_{valid}"


def unique_names(names: Iterable[str]) -> list[str]:
    """A valid name for each. The first to use one keeps it."""
    wanted = list(map(valid_name, names))
    taken, uses, given = set(wanted), dict.fromkeys(wanted, 0), []
    for name in wanted:
        uses[name] += 1
        unique = name
        if uses[name] > 1:
            while (unique := f"{name[: _MAX_LENGTH - 8]}_{uses[name]}") in taken:
                uses[name] += 1
            taken.add(unique)
        given.append(unique)
    return given
