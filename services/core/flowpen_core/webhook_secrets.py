"""The secret with which a caller's webhook is signed."""

import base64

from flowpen.errors import BadInput

_PREFIX = "whsec_"
_SHORTEST_KEY = 24


def signing_key(secret: str) -> bytes:
    """Standard Webhooks' libraries take the secret in this form."""
    try:
        key = base64.b64decode(secret.removeprefix(_PREFIX), validate=True)
    except ValueError:
        key = b""
    if len(key) < _SHORTEST_KEY:
        raise BadInput(
            f"a webhook's secret is {_PREFIX} and {_SHORTEST_KEY} or more random bytes in base64, "
            "as `openssl rand -base64 32` gives them"
        )
    return key
