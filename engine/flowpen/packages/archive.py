"""Packs an environment, and unpacks one. Both happen only in a sandbox."""

import asyncio
import gzip
import io
import os
import shutil
import tarfile
from pathlib import Path
from typing import Any

from flowpen.errors import RunError
from flowpen.host import Host
from flowpen.packages import PART_BYTES, KeepPart

MAX_FILES = 200_000
_PAGE = 4096


async def send_archive(host: Host, folder: Path) -> int:
    """Gives the room that it takes once it is unpacked."""
    parts = io.BufferedWriter(_Parts(host), PART_BYTES)
    return await asyncio.to_thread(pack, folder, parts)


def pack(folder: Path, target: io.BufferedIOBase) -> int:
    """The same files give the same bytes."""
    paths = sorted(path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    if len(paths) > MAX_FILES:
        raise RunError(f"the packages have more than {MAX_FILES:,} files", code="install_failed")
    room = 0
    with (
        gzip.GzipFile("", "wb", 3, target, mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w|") as archive,
    ):
        for path in paths:
            entry, status = tarfile.TarInfo(str(path.relative_to(folder))), path.lstat()
            room += -(-status.st_size // _PAGE) * _PAGE
            if path.is_symlink():
                entry.type, entry.linkname = tarfile.SYMTYPE, str(path.readlink())
                archive.addfile(entry)
                continue
            entry.size, entry.mode = status.st_size, 0o555 if status.st_mode & 0o100 else 0o444
            with path.open("rb") as content:
                archive.addfile(entry, content)
    target.flush()
    return room


def unpack(source: io.BufferedIOBase, target: str) -> None:
    """A build script may have written the archive. Links come last, so nothing goes through one."""
    links = {}
    (folder := Path(target)).mkdir()
    with gzip.GzipFile(fileobj=source) as zipped, tarfile.open(fileobj=zipped, mode="r|") as tar:
        for number, entry in enumerate(tar):
            parts = entry.name.split("/")
            if number >= MAX_FILES or len(parts) > 64 or {"", ".", ".."}.intersection(parts):
                raise ValueError(f"it holds the path {entry.name!r:.200}")
            (path := folder / entry.name).parent.mkdir(parents=True, exist_ok=True)
            if entry.issym():
                links[path] = entry.linkname
            elif entry.isreg() and (content := tar.extractfile(entry)):
                with path.open("xb") as file:
                    shutil.copyfileobj(content, file)
                    os.fchmod(file.fileno(), 0o555 if entry.mode & 0o100 else 0o444)
        while zipped.read(PART_BYTES):  # Only its end tells that it is whole.
            pass
    for path, link in links.items():
        path.symlink_to(link)


class _Parts(io.RawIOBase):
    """Is written from a thread."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._loop = asyncio.get_running_loop()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        part = KeepPart(bytes(data[:PART_BYTES]))
        sending = self._host.call(part, lambda _: None)
        asyncio.run_coroutine_threadsafe(sending, self._loop).result()
        return len(part.content)
