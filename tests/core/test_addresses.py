"""The address rules, as pure functions: nothing here opens a connection."""

from ipaddress import IPv6Address, ip_address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowpen.errors import BadInput
from flowpen_core.addresses import Endpoint, is_public, may_permit, parse_allowed, permits

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)


@pytest.mark.parametrize(
    ("entry", "host", "port"),
    [
        (" Models.Example.:8000 ", "models.example", 8000),
        ("my_service:1", "my_service", 1),
        ("bücher.example:443", "xn--bcher-kva.example", 443),
        ("10.0.0.5:65535", "10.0.0.5", 65535),
        ("[FD00:0:0::5]:443", "fd00::5", 443),
        ("[::ffff:10.0.0.5]:80", "10.0.0.5", 80),
    ],
)
def test_an_entry_has_one_spelling(entry, host, port):
    assert parse_allowed([entry]) == {Endpoint(host, port)}


@pytest.mark.parametrize(
    "entry",
    [
        *("", "host", ":80", "host:", "host:0", "host:65536", "host:http", "a b:80", "a..b:80"),
        *("http://host:80", "host:80/v1", "*.example:80", "10.0.0.0/8:80", "me@host:80"),
        *("fd00::5:443", "[fd00::5]", "[host]:80", "[fe80::1%eth0]:80", "[a:b]:80"),
    ],
)
def test_a_bad_entry_is_named(entry):
    with pytest.raises(BadInput) as refusal:
        parse_allowed(["good.example:80", entry])
    assert repr(entry) in str(refusal.value)


@quick
@given(st.text() | st.from_regex(r"[\[\]a-f0-9.:ß]{1,12}:[0-9]{1,5}", fullmatch=True))
def test_any_text_is_refused_or_reads_back_the_same(entry):
    try:
        allowed = parse_allowed([entry])
    except BadInput:
        return
    assert parse_allowed(map(str, allowed)) == allowed


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:4700::1", "64:ff9b::93.184.215.14"])
def test_internet_addresses_are_public(address):
    assert is_public(ip_address(address))


@pytest.mark.parametrize(
    "address",
    [
        *("0.0.0.0", "127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.0.1", "100.64.0.1"),
        *("169.254.169.254", "168.63.129.16", "192.0.0.192", "198.18.0.1", "224.0.0.1"),
        *("255.255.255.255", "::", "::1", "fe80::1", "fec0::1", "fd00::1", "ff0e::1"),
        *("::10.0.0.1", "2002:a00:1::", "2001::1", "2001:db8::1", "64:ff9b:1::1"),
    ],
)
def test_other_addresses_are_not(address):
    assert not is_public(ip_address(address))


@quick
@given(st.ip_addresses(v=4), st.sampled_from(["::ffff:", "64:ff9b::"]))
def test_an_ipv4_address_is_judged_the_same_inside_ipv6(address, prefix):
    assert is_public(IPv6Address(f"{prefix}{address}")) == is_public(address)


@pytest.mark.parametrize(
    ("host", "port", "resolved", "expected"),
    [
        ("web.example", 443, "93.184.215.14", True),
        ("web.example", 80, "93.184.215.14", True),
        ("web.example", 25, "93.184.215.14", False),
        ("web.example", 443, "10.0.0.9", False),
        ("models.example", 8000, "10.0.0.9", True),
        ("models.example", 443, "10.0.0.9", False),
        ("other.example", 8000, "10.0.0.9", False),
        ("db.example", 5432, "10.0.0.5", True),
        ("db.example", 5432, "10.0.0.6", False),
    ],
)
def test_the_public_web_is_open_and_so_is_what_is_listed(host, port, resolved, expected):
    allowed = parse_allowed(["models.example:8000", "10.0.0.5:5432"])
    assert permits(allowed, Endpoint(host, port), ip_address(resolved), public_web=True) == expected


def test_with_the_public_web_closed_only_what_is_listed_is_reached_or_looked_up():
    allowed, public = parse_allowed(["models.example:443"]), ip_address("93.184.215.14")
    for host, expected in ("models.example", True), ("web.example", False):
        assert permits(allowed, Endpoint(host, 443), public, public_web=False) == expected
        assert may_permit(allowed, Endpoint(host, 443), public_web=False) == expected
