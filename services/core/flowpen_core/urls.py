"""Checks an address that a tenant gives the server to call."""

import re
from urllib.parse import SplitResult, urlsplit

from flowpen.errors import BadInput


def web_address(url: str, what: str, example: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web or not re.fullmatch("[!-~]+", url):
        raise BadInput(f"{what} must be in ASCII, and look like {example}")
    if parts.username is not None or parts.fragment:
        raise BadInput(f"{what} cannot hold a user, a password or a fragment")
    return parts
