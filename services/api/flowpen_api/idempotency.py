"""Reads the `Idempotency-Key` of a request that starts a run."""

import hashlib

from starlette.requests import Request

from flowpen.errors import BadInput
from flowpen_core.store.submissions import Once

_MAX_LENGTH = 255


async def once_of(request: Request) -> Once | None:
    if (key := request.headers.get("idempotency-key")) is None:
        return None
    if not 0 < len(key) <= _MAX_LENGTH:
        raise BadInput(f"an Idempotency-Key has 1 to {_MAX_LENGTH} characters")
    digest = hashlib.sha256(request.url.path.encode() + b"\n" + await request.body())
    return Once(key, digest.hexdigest())
