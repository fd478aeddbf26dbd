from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from flowpen_sandbox.guest.proxy import ProxyRequest, parse_request

CREDENTIALS = b"Proxy-Authorization: Basic cnVuOmFiYw==\r\n"
PLAIN = b"GET http://shop.test?a=1 HTTP/1.1\r\nHost: shop.test\r\n" + CREDENTIALS + b"\r\n"


def test_a_tunnel_names_a_host_and_port():
    head = b"CONNECT [2001:db8::1]:443 HTTP/1.1\r\n" + CREDENTIALS + b"\r\n"
    assert parse_request(head) == ProxyRequest("abc", "2001:db8::1", 443, None)


def test_a_plain_request_goes_on_without_the_proxys_headers():
    onward = b"GET /?a=1 HTTP/1.1\r\nHost: shop.test\r\nConnection: close\r\n\r\n"
    assert parse_request(PLAIN) == ProxyRequest("abc", "shop.test", 80, onward)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.integers(0, len(PLAIN)), st.binary(max_size=6))
def test_a_damaged_request_is_refused_or_names_a_place_that_the_worker_accepts(place, damage):
    with suppress(ValueError):
        request = parse_request(PLAIN[:place] + damage + PLAIN[place:])
        assert 0 < len(request.host) <= 255
        assert 0 < request.port <= 65535
