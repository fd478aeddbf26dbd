"""Components read files by path. These are copies, in the run's own folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flowpen.files import File, bytes_of
from flowpen.host import Host

Paths = dict[str, list[str]]

_MAX_NAME_BYTES = 200


async def paths_of(host: Host, files: Mapping[str, list[File]]) -> Paths:
    return {name: [await on_disk(host, each) for each in given] for name, given in files.items()}


async def on_disk(host: Host, file: File) -> str:
    from tempfile import mkdtemp  # Slow to load, and few runs have files.

    # Its end is kept, as that tells the file's type.
    name = (
        Path(file.name.replace("\0", "")).name.encode()[-_MAX_NAME_BYTES:].decode(errors="ignore")
    )
    path = Path(mkdtemp(), name.strip(".") or "file")
    path.write_bytes(await bytes_of(host, file))
    return str(path)


def as_values(paths: Paths, kind: type) -> dict[str, Any]:
    """An input that takes one file gets its path, and not a list."""
    lists = {each.name for each in getattr(kind, "inputs", ()) if getattr(each, "is_list", False)}
    for name, given in paths.items():
        if len(given) > 1 and name not in lists:
            raise ValueError(f"the input '{name}' takes one file, and was given {len(given)}")
    return {
        name: given if name in lists else given[0]
        for name, given in paths.items()
        if given or name in lists
    }
