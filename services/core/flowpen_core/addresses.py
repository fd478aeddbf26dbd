"""Which network addresses tenants may reach. These are rules only: nothing here does I/O."""

import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address, ip_network
from typing import NamedTuple

from flowpen.errors import BadInput

Address = IPv4Address | IPv6Address

WEB_PORTS = frozenset({80, 443})

_NAME = re.compile(r"(?=.{1,253}\Z)[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_ENTRY = re.compile(r"(?:\[(?P<ipv6>.*:.*)\]|(?P<host>[^:]+)):(?P<port>[0-9]{1,5})")
_LONGEST_ENTRY = 300

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# `is_global` lets these through, on some or all Python releases.
_NOT_PUBLIC = tuple(
    ip_network(network)
    for network in (
        "168.63.129.16/32",  # Azure's services for its virtual machines
        "192.0.0.0/24",  # protocol assignments
        "192.88.99.0/24",  # 6to4 relays
        "224.0.0.0/4",  # multicast
        "2001::/23",  # protocol assignments, with Teredo tunnels
        "2002::/16",  # 6to4 tunnels
        "3fff::/20",  # documentation
    )
)


class Endpoint(NamedTuple):
    host: str
    """As `normal_host` spells it."""
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_allowed(entries: Iterable[str]) -> frozenset[Endpoint]:
    """Read an allow list of `host:port` entries."""
    return frozenset(map(_parse_entry, entries))


def normal_host(host: str) -> str:
    """The one spelling of a name or an address. Raises `ValueError` if it is neither."""
    if len(host) > _LONGEST_ENTRY or "%" in host:
        raise ValueError("not a host name or an address")
    with suppress(ValueError):
        return str(normal_address(host))
    name = host.encode("idna").decode().lower().removesuffix(".")
    if not _NAME.fullmatch(name):
        raise ValueError("not a host name or an address")
    return name


def normal_address(text: str) -> Address:
    """The address that a connection to `text` reaches: `::ffff:10.0.0.1` is `10.0.0.1`."""
    address = ip_address(text)
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


def is_public(address: Address) -> bool:
    """Whether it is an ordinary address on the internet."""
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped or address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not any(address in network for network in _NOT_PUBLIC)


def may_permit(allowed: frozenset[Endpoint], asked: Endpoint, *, public_web: bool) -> bool:
    """Whether `permits` holds for any address that the host could resolve to."""
    return (
        (public_web and asked.port in WEB_PORTS)
        or asked in allowed
        or any(entry.port == asked.port and _is_address(entry.host) for entry in allowed)
    )


def permits(
    allowed: frozenset[Endpoint], asked: Endpoint, address: Address, *, public_web: bool
) -> bool:
    """Whether a connection to `asked` may go to one address that its host resolved to."""
    return (
        asked in allowed
        or Endpoint(str(address), asked.port) in allowed
        or (public_web and asked.port in WEB_PORTS and is_public(address))
    )


def _is_address(host: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(host))
    return False


def _parse_entry(entry: str) -> Endpoint:
    match = len(entry) <= _LONGEST_ENTRY and _ENTRY.fullmatch(entry.strip())
    if match and 0 < (port := int(match["port"])) < 65536:
        with suppress(ValueError):
            return Endpoint(normal_host(match["ipv6"] or match["host"]), port)
    raise BadInput(
        f"{entry[:_LONGEST_ENTRY]!r} is not a host and port, "
        "such as models.example:8000, 10.0.0.5:5432 or [fd00::5]:443"
    )
