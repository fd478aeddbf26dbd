import ctypes
import ctypes.util

import pytest

from flowpen_sandbox.guest import seccomp
from tests.sandbox.harness import lacking


@pytest.mark.parametrize("machine", seccomp.MACHINES)
def test_each_number_is_the_one_that_libseccomp_knows(machine):
    if not (path := ctypes.util.find_library("seccomp")):
        lacking("libseccomp is not installed")
    library = ctypes.CDLL(path)
    library.seccomp_arch_resolve_name.restype = ctypes.c_uint32
    code = seccomp.MACHINES[machine]
    assert library.seccomp_arch_resolve_name(machine.encode()) == code
    column = list(seccomp.MACHINES).index(machine)
    calls = seccomp.FORBIDDEN | seccomp.ABSENT | seccomp.ONLY_ON_SELF | seccomp.INSPECTED
    calls |= seccomp.UNSUPPORTED
    assert {name: numbers[column] for name, numbers in calls.items()} == {
        name: library.seccomp_syscall_resolve_name_arch(ctypes.c_uint32(code), name.encode())
        for name in calls
    }
