"""Keeps a tenant's concurrent runs apart, where the kernel has Landlock.

A run may write only in its own folder, read no other run's, and inspect no process outside itself.
From ABI 6 it cannot signal one, or reach its abstract sockets, either.
"""

import os
import struct
from contextlib import suppress
from functools import cache

from flowpen_sandbox.guest import SCRATCH
from flowpen_sandbox.guest.kernel import syscall

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_SCOPE_SOCKETS_AND_SIGNALS = 3


def _abi() -> int:
    with suppress(OSError):
        return syscall(_CREATE_RULESET, 0, 0, _ASK_VERSION)
    return 0


ABI = _abi()
# The first version forbids moving a file between folders, which ordinary code does.
IN_FORCE = ABI >= 2

_ALL_RIGHTS = (1 << (15 if ABI >= 3 else 14)) - 1
_RULESET = struct.pack("=QQQ", _ALL_RIGHTS, 0, _SCOPE_SOCKETS_AND_SIGNALS if ABI >= 6 else 0)


def _rule(rights: int, descriptor: int) -> bytes:
    return struct.pack("=Qi", rights & _ALL_RIGHTS, descriptor)


@cache
def _shared_rules() -> list[bytes]:
    read = _EXECUTE | _READ_FILE | _READ_DIR
    folders = [entry.path for entry in os.scandir("/") if entry.is_dir(follow_symlinks=False)]
    rights = dict.fromkeys(folders, read) | {"/dev": read | _WRITE_FILE | _TRUNCATE}
    del rights[SCRATCH]
    return [_rule(allowed, os.open(path, os.O_PATH)) for path, allowed in rights.items()]


def ruleset_for(scratch: int) -> int:
    """A descriptor for `restrict`, given that of a run's folder."""
    ruleset = syscall(_CREATE_RULESET, _RULESET, len(_RULESET))
    for rule in (*_shared_rules(), _rule(_ALL_RIGHTS, scratch)):
        syscall(_ADD_RULE, ruleset, _PATH_BENEATH, rule)
    return ruleset


def restrict(ruleset: int) -> None:
    syscall(_RESTRICT_SELF, ruleset)
    os.close(ruleset)
