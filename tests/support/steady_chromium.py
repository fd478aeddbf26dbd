#!/usr/bin/env python3
"""Starts Chromium so that it does not notice changes to the machine's network.

It drops every open request, even to loopback, when an interface gains or loses an address, as
happens whenever another test starts a container. It learns of that through a netlink socket, and
it has no switch to stop, so a seccomp filter denies it that kind of socket.
"""

import ctypes
import errno
import os
import socket
import struct
import sys

SOCKET_CALL = {"x86_64": 41, "aarch64": 198}
LOAD, IF_EQUAL, RETURN = 0x20, 0x15, 0x06
SET_SECCOMP, SET_NO_NEW_PRIVS = 22, 38


def deny_netlink():
    program = [
        (LOAD, 0, 0, 0),
        (IF_EQUAL, 0, 3, SOCKET_CALL[os.uname().machine]),
        (LOAD, 0, 0, 16),
        (IF_EQUAL, 0, 1, socket.AF_NETLINK),
        (RETURN, 0, 0, 0x50000 | errno.EAFNOSUPPORT),
        (RETURN, 0, 0, 0x7FFF0000),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in program))
    prctl = ctypes.CDLL(None).prctl
    prctl.argtypes = [ctypes.c_int, *[ctypes.c_void_p] * 4]
    prctl(SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    prctl(SET_SECCOMP, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)


if __name__ == "__main__":
    if sys.platform == "linux":
        deny_netlink()
    os.execv(program := os.environ["CHROMIUM"], [program, *sys.argv[1:]])
