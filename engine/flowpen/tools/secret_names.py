"""Tells by its name whether a header, a parameter or an environment variable holds a secret."""

import re

_SECRET_NAME = re.compile("auth|cookie|credential|jwt|key|pass|secret|session|signature|token")


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name.lower()))
