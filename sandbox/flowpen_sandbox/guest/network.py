"""Lets Python code use the network as it always does, in a sandbox that has none.

Each TCP connection really goes to the link's proxy, and asks it for a tunnel. Names are resolved
outside, by the guard, so in here each gets a placeholder address. None of this is a defence: code
that goes around it finds only loopback.
"""

import _socket
import errno
import os
import socket
import subprocess
from asyncio.selector_events import BaseSelectorEventLoop
from binascii import b2a_base64
from contextlib import suppress
from functools import wraps
from typing import Any

from flowpen_sandbox.guest import SCRATCH_DESCRIPTOR
from flowpen_sandbox.guest.proxy import ESTABLISHED

_FIRST_PLACEHOLDER = 0xC6120001  # 198.18.0.0/15 is never routed.
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
_MAX_REFUSAL = 8192

_raw = _socket.socket  # Its methods also bypass those of an SSL socket.
_real_sock_connect = BaseSelectorEventLoop.sock_connect
_real_popen = subprocess.Popen.__init__

_proxy = ("", 0)
_token = ""
_placeholders = {"localhost": "127.0.0.254"}
_names = {"127.0.0.254": "localhost"}
_listeners: dict[int, str] = {}
"""By port, the addresses on which the run itself listens."""


def install(proxy: tuple[str, int]) -> None:
    global _proxy
    _proxy = proxy
    for owner, name, replacement in (
        (socket, "getaddrinfo", _getaddrinfo),
        (socket, "gethostbyname", _address_for),
        (socket.socket, "connect", _connect),
        (socket.socket, "connect_ex", _connect_ex),
        (socket.socket, "listen", _listen),
        (BaseSelectorEventLoop, "sock_connect", _sock_connect),
        (subprocess.Popen, "__init__", _popen),
    ):
        setattr(owner, name, replacement)


def sign_in(token: str) -> None:
    global _token
    _token = token
    # Not in `os.environ`: through a proxy, Python's clients would take a refusal for a reply.
    for name, value in _proxy_variables().items():
        os.putenv(name, value)


def _proxy_variables() -> dict[str, str]:
    return dict.fromkeys(_PROXY_VARIABLES, f"http://run:{_token}@{_proxy[0]}:{_proxy[1]}")


@wraps(_real_popen)
def _popen(self: Any, *arguments: Any, **options: Any) -> None:
    if options.get("env") is not None:
        options["env"] = {**_proxy_variables(), **options["env"]}
    if options.get("close_fds", True):  # /tmp leads through this descriptor.
        options["pass_fds"] = (*options.get("pass_fds", ()), SCRATCH_DESCRIPTOR)
    _real_popen(self, *arguments, **options)


def _address_for(host: str | bytes) -> str:
    name = host.decode() if isinstance(host, bytes) else host
    for family in (socket.AF_INET, socket.AF_INET6):
        with suppress(OSError):
            socket.inet_pton(family, name)
            return name
    spare = socket.inet_ntoa((_FIRST_PLACEHOLDER + len(_placeholders)).to_bytes(4))
    address = _placeholders.setdefault(name, spare)
    _names[address] = name
    return address


def _getaddrinfo(
    host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0
) -> Any:
    if host and not flags & socket.AI_NUMERICHOST:
        host = _address_for(host)
    flags = (flags | socket.AI_NUMERICHOST) & ~socket.AI_ADDRCONFIG
    return _socket.getaddrinfo(host, port, family, type, proto, flags)


def _listen(self: socket.socket, *backlog: int) -> None:
    _raw.listen(self, *backlog)
    if _is_tcp(self):
        address, port = self.getsockname()[:2]
        _listeners[port] = address


def _is_tcp(sock: socket.socket) -> bool:
    return sock.family in (socket.AF_INET, socket.AF_INET6) and sock.type == socket.SOCK_STREAM


def _route(sock: socket.socket, address: Any) -> tuple[Any, bytes | None]:
    """Where really to connect, and what to ask there if that is the proxy."""
    if not _is_tcp(sock):
        return address, None
    host, port = _address_for(address[0]), address[1]
    proxy = (f"::ffff:{_proxy[0]}", _proxy[1]) if sock.family == socket.AF_INET6 else _proxy
    if (host, port) == proxy:
        return address, None
    if port in _listeners and (host.startswith("127.") or host in ("::1", "0.0.0.0")):
        return (_listeners[port], port), None
    name = _names.get(host, host)
    target = (
        f"[{name}]" if ":" in name else name if name.isascii() else name.encode("idna").decode()
    )
    credentials = b2a_base64(f"run:{_token}".encode(), newline=False).decode()
    head = f"CONNECT {target}:{port:d} HTTP/1.1\r\nProxy-Authorization: Basic {credentials}\r\n\r\n"
    return proxy, head.encode()


def _refusal(reply: bytes) -> OSError:
    reason = reply.partition(b"\r\n\r\n")[2].decode(errors="replace").strip()
    return ConnectionRefusedError(errno.ECONNREFUSED, reason or "Connection refused")


def _connect(self: socket.socket, address: Any) -> None:
    address, request = _route(self, address)
    if request is None:
        return _raw.connect(self, address)
    timeout = self.gettimeout()
    self.settimeout(timeout or None)
    try:
        _raw.connect(self, address)
        _raw.sendall(self, request)
        if (reply := _raw.recv(self, len(ESTABLISHED))) != ESTABLISHED:
            raise _refusal(reply + _raw.recv(self, _MAX_REFUSAL))
    finally:
        self.settimeout(timeout)


def _connect_ex(self: socket.socket, address: Any) -> int:
    try:
        _connect(self, address)
    except OSError as error:
        return error.errno or errno.EAGAIN
    return 0


async def _sock_connect(loop: BaseSelectorEventLoop, sock: socket.socket, address: Any) -> None:
    address, request = _route(sock, address)
    await _real_sock_connect(loop, sock, address)
    if request is not None:
        await loop.sock_sendall(sock, request)
        if (reply := await loop.sock_recv(sock, len(ESTABLISHED))) != ESTABLISHED:
            raise _refusal(reply + await loop.sock_recv(sock, _MAX_REFUSAL))
