"""Runs a command in a network namespace that has loopback and nothing else."""

import fcntl
import os
import socket
import struct
import sys

SIOCSIFFLAGS = 0x8914
IFF_UP = 0x1


def loopback_only(command: list[str]) -> list[str]:
    """The command line that runs `command` there, in the same process and as the same user."""
    # An ordinary user needs a user namespace, and its capabilities until loopback is up.
    user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
    return ["unshare", "--net", *user, sys.executable, "-I", __file__, *command]


def _bring_up_loopback() -> None:
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


if __name__ == "__main__":
    _bring_up_loopback()
    # bubblewrap refuses to start for an ordinary user who holds capabilities.
    drop = [] if os.geteuid() == 0 else ["setpriv", "--inh-caps=-all", "--ambient-caps=-all"]
    command = drop + sys.argv[1:]
    os.execvp(command[0], command)
