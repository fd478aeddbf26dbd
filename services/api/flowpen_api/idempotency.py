"""Reads the `Idempotency-Key` of a request that starts a run."""

import hashlib
import hmac

from starlette.requests import Request

from flowpen.errors import BadInput
from flowpen_core.store.submissions import Once

_MAX_LENGTH = 255


async def once_of(request: Request, in_body: str | None = None) -> Once | None:
    if (key := request.headers.get("idempotency-key", in_body)) is None:
        return None
    if not 0 < len(key) <= _MAX_LENGTH:
        raise BadInput(f"an Idempotency-Key has 1 to {_MAX_LENGTH} characters")
    # The body may hold a password, which nobody can guess at without the caller's key.
    digest = hmac.new(key.encode(), request.url.path.encode() + b"\n", "sha256")
    digest.update(await request.body())
    return Once(hashlib.sha256(key.encode()).hexdigest(), digest.hexdigest())
