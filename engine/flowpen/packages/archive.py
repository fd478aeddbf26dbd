"""Packs an environment, and unpacks one. Only a sandbox unpacks."""

import asyncio
import gzip
import io
import os
import shutil
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from flowpen.errors import RunError
from flowpen.host import Host
from flowpen.packages import PART_BYTES, KeepPart

MAX_FILES = 200_000
_PAGE = 4096
_BUFFER = 64 * 1024

Files = Iterable[tuple[str, Path | bytes]]
"""Each with its name in the archive."""


async def send_archive(host: Host, folder: Path) -> int:
    """Gives the room that it takes once it is unpacked."""
    return await send_files(host, _files_in(folder))


async def send_files(host: Host, files: Files) -> int:
    return await asyncio.to_thread(pack_files, files, io.BufferedWriter(_Parts(host), PART_BYTES))


def pack(folder: Path, target: io.BufferedIOBase) -> int:
    return pack_files(_files_in(folder), target)


def pack_files(files: Files, target: IO[bytes] | io.BufferedIOBase) -> int:
    """The same files give the same bytes."""
    room = 0
    with (
        gzip.GzipFile("", "wb", 1, target, mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w|", bufsize=_BUFFER) as archive,
    ):
        for number, (name, source) in enumerate(files):
            if number == MAX_FILES:
                message = f"the packages have more than {MAX_FILES:,} files"
                raise RunError(message, code="install_failed")
            entry = tarfile.TarInfo(name)
            if isinstance(source, bytes):
                entry.size, entry.mode = len(source), 0o444
                archive.addfile(entry, io.BytesIO(source))
            elif source.is_symlink():
                entry.type, entry.linkname = tarfile.SYMTYPE, str(source.readlink())
                archive.addfile(entry)
            else:
                status = source.stat()
                entry.size, entry.mode = status.st_size, 0o555 if status.st_mode & 0o100 else 0o444
                with source.open("rb") as content:
                    archive.addfile(entry, content)
            room += -(-(entry.size or len(entry.linkname)) // _PAGE) * _PAGE
    target.flush()
    return room


def _files_in(folder: Path) -> Files:
    for path in sorted(folder.rglob("*")):
        if path.is_symlink() or path.is_file():
            yield str(path.relative_to(folder)), path


def unpack(source: io.BufferedIOBase, target: str) -> None:
    """A build script may have written the archive. Links come last, so nothing goes through one."""
    links = {}
    last_folder: list[str] = []
    (folder := Path(target)).mkdir()
    with (
        gzip.GzipFile(fileobj=source) as zipped,
        tarfile.open(fileobj=zipped, mode="r|", bufsize=_BUFFER) as tar,
    ):
        for number, entry in enumerate(tar):
            parts = entry.name.split("/")
            if number >= MAX_FILES or len(parts) > 64 or {"", ".", ".."}.intersection(parts):
                raise ValueError(f"it holds the path {entry.name!r:.200}")
            path = folder / entry.name
            if parts[:-1] != last_folder:
                path.parent.mkdir(parents=True, exist_ok=True)
                last_folder = parts[:-1]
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
