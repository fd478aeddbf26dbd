"""A deny-list of system calls, for the parent and all that it starts.

It removes what ordinary libraries never need: ways into other processes, new namespaces, and the
parts of the kernel where most of its flaws have been found.
"""

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Iterator

from flowpen_sandbox.guest import kernel

MACHINES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
"""Each with the kernel's code for it. The tables give a call's number on each, in this order."""

FORBIDDEN = {
    # Other processes.
    "ptrace": (101, 117),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "process_madvise": (440, 440),
    "pidfd_getfd": (438, 438),
    "kcmp": (312, 272),
    "migrate_pages": (256, 238),
    "move_pages": (279, 239),
    "ioprio_set": (251, 30),
    # Namespaces and mounts.
    "unshare": (272, 97),
    "setns": (308, 268),
    "mount": (165, 40),
    "umount2": (166, 39),
    "pivot_root": (155, 41),
    "chroot": (161, 51),
    "open_tree": (428, 428),
    "move_mount": (429, 429),
    "fsopen": (430, 430),
    "fsconfig": (431, 431),
    "fsmount": (432, 432),
    "fspick": (433, 433),
    "mount_setattr": (442, 442),
    "open_by_handle_at": (304, 265),
    # The kernel itself.
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "fanotify_init": (300, 262),
    "syslog": (103, 116),
    "kexec_load": (246, 104),
    "kexec_file_load": (320, 294),
    "init_module": (175, 105),
    "finit_module": (313, 273),
    "delete_module": (176, 106),
    "reboot": (169, 142),
    "swapon": (167, 224),
    "swapoff": (168, 225),
    "acct": (163, 89),
    "quotactl": (179, 60),
    # What would outlive a run.
    "keyctl": (250, 219),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "shmget": (29, 194),
    "msgget": (68, 186),
    "semget": (64, 190),
    "mq_open": (240, 180),
}
ABSENT = {
    # These look unimplemented, so that libraries use the older way.
    "clone3": (435, 435),  # A filter cannot read its flags.
    "io_uring_setup": (425, 425),
    "io_uring_enter": (426, 426),
    "io_uring_register": (427, 427),
    "memfd_secret": (447, 447),
}
UNSUPPORTED = {
    # Landlock does not guard extended attributes, which would outlive a run. Programs that copy
    # files expect file systems without them.
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
}
_SETXATTRAT = (463, 463)  # Newer than the libseccomp that checks the other numbers.
ONLY_ON_SELF = {
    # Otherwise a run could slow or cripple the parent, and so every later run.
    "prlimit64": (302, 261),
    "sched_setaffinity": (203, 122),
    "sched_setscheduler": (144, 119),
    "sched_setparam": (142, 118),
    "sched_setattr": (314, 274),
}
INSPECTED = {
    "clone": (56, 220),
    "socket": (41, 198),
    "setpriority": (141, 140),
    "mmap": (9, 222),
    "memfd_create": (319, 279),
}

_NEW_NAMESPACES = 0x7E020000
_X32_CALLS = 0x40000000
_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6)
_SHARED_ANONYMOUS = 0x21

# Classic BPF: an operation, how far to jump if true and if false, and a constant.
Instruction = tuple[int, int, int, int]
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
_ALLOW = (_RETURN, 0, 0, 0x7FFF0000)
_REFUSE = (_RETURN, 0, 0, 0x50000 | errno.EPERM)
_NO_SUCH_CALL = (_RETURN, 0, 0, 0x50000 | errno.ENOSYS)
_NOT_SUPPORTED = (_RETURN, 0, 0, 0x50000 | errno.EOPNOTSUPP)
_NO_SUCH_FAMILY = (_RETURN, 0, 0, 0x50000 | errno.EAFNOSUPPORT)


def install(*, cgroup: bool) -> None:
    machine = os.uname().machine
    if machine not in MACHINES:
        raise SystemExit(f"sandboxes need an x86-64 or ARM64 machine, and this is {machine}")
    program = list(_program(machine, cgroup))
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in program))
    kernel.prctl(kernel.SET_SECCOMP, 2, struct.pack("HP", len(program), ctypes.addressof(code)))


def _program(machine: str, cgroup: bool) -> Iterator[Instruction]:
    column = list(MACHINES).index(machine)
    # Another calling convention numbers its calls differently.
    yield from [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, MACHINES[machine]), _NO_SUCH_CALL]
    yield from [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _X32_CALLS), _NO_SUCH_CALL]
    for numbers, rule in _rules(cgroup):
        yield from [(_IF_EQUAL, 0, len(rule), numbers[column]), *rule]
    yield _ALLOW


def _rules(cgroup: bool) -> Iterator[tuple[tuple[int, int], list[Instruction]]]:
    yield INSPECTED["clone"], [_argument(0), (_IF_ANY_BIT, 0, 1, _NEW_NAMESPACES), _REFUSE, _ALLOW]
    known = [(_IF_EQUAL, len(_FAMILIES) - i, 0, family) for i, family in enumerate(_FAMILIES)]
    yield INSPECTED["socket"], [_argument(0), *known, _NO_SUCH_FAMILY, _ALLOW]
    yield INSPECTED["setpriority"], [*_require_zero(0), *_require_zero(1), _ALLOW]
    if not cgroup:
        # These give memory that belongs to no process, so that only a cgroup would count it.
        both = [(_AND, 0, 0, _SHARED_ANONYMOUS), (_IF_EQUAL, 0, 1, _SHARED_ANONYMOUS)]
        yield INSPECTED["mmap"], [_argument(3), *both, _REFUSE, _ALLOW]
        yield INSPECTED["memfd_create"], [_NO_SUCH_CALL]
    yield from ((numbers, [*_require_zero(0), _ALLOW]) for numbers in ONLY_ON_SELF.values())
    yield from ((numbers, [_NO_SUCH_CALL]) for numbers in ABSENT.values())
    yield from ((numbers, [_NOT_SUPPORTED]) for numbers in (*UNSUPPORTED.values(), _SETXATTRAT))
    yield from ((numbers, [_REFUSE]) for numbers in FORBIDDEN.values())


def _argument(index: int) -> Instruction:
    """Loads its low 32 bits, which are all that the kernel reads of the arguments checked here."""
    return (_LOAD, 0, 0, 16 + 8 * index)


def _require_zero(index: int) -> list[Instruction]:
    return [_argument(index), (_IF_EQUAL, 1, 0, 0), _REFUSE]
