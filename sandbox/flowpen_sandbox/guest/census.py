"""Counts the processes and memory of a sandbox's runs, from /proc."""

import os
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

_PAGE = os.sysconf("SC_PAGE_SIZE")


class Process(NamedTuple):
    pid: int
    parent: int
    threads: int
    resident: int
    exited: bool
    folder: str


def pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def families(among: Iterable[int]) -> dict[int, list[Process]]:
    """By child of PID 1: that child first, and then its descendants."""
    children = defaultdict(list)
    for process in filter(None, map(_look_up, among)):
        children[process.parent].append(process)
    found = {head.pid: [head] for head in children.pop(1, ())}
    for family in found.values():
        for member in family:
            family += children.pop(member.pid, ())
    return found


def uses_more_than(family: list[Process], size: int) -> bool:
    # The first sum is quick, but counts a shared page once for each process.
    return sum(member.resident for member in family) > size and sum(map(_share, family)) > size


def _look_up(pid: int) -> Process | None:
    folder = f"/proc/{pid}"
    try:
        fields = _stat(folder)
        threads = int(fields[17])
        if fields[0] == b"Z" and threads > 1:
            # Only its first thread has exited, and that one shows no memory.
            folder += "/task/" + os.listdir(folder + "/task")[-1]
            fields = _stat(folder)
    except (OSError, IndexError):
        return None
    return Process(pid, int(fields[1]), threads, int(fields[21]) * _PAGE, fields[0] == b"Z", folder)


def _stat(folder: str) -> list[bytes]:
    """The fields that follow the process's name."""
    return _read(folder + "/stat").rpartition(b")")[2].split(None, 22)


def _share(process: Process) -> int:
    """Its part of the memory that no file on disk backs, or all it has if it will not say."""
    try:
        lines = _read(process.folder + "/smaps_rollup").splitlines()
    except OSError:
        return process.resident
    sizes = [int(line.split()[1]) for line in lines if line.startswith((b"Pss_Anon", b"Pss_Shmem"))]
    return sum(sizes) * 1024 if sizes else process.resident


def _read(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, 4096)
    finally:
        os.close(descriptor)
