"""How one attempt at a model call failed, whether another is worth making, and what users read."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from flowpen.errors import RunError

MAX_MESSAGE_CHARS = 1000

_CODES = {
    401: "model_auth",
    403: "model_auth",
    408: "model_timeout",
    429: "model_rate_limited",
    504: "model_timeout",
}


@dataclass(eq=False)
class ModelFailure(Exception):
    message: str
    """It continues "The model server ...", and may quote the key: see `for_users`."""
    code: str = "model_error"
    retry: bool = False
    retry_after_s: float | None = None
    status: int | None = None
    parameter: object = None
    """The request's field that the server blames."""

    def for_users(self, server: str, api_key: str) -> RunError:
        message = self.message
        if api_key:
            # Local servers take keys such as "x", which must not blot out parts of words.
            key = re.escape(api_key)
            message = re.sub(key if len(api_key) > 7 else rf"(?<!\w){key}(?!\w)", "[key]", message)
        # Servers also quote a key's two ends, with stars between.
        message = re.sub(r"[\w-]+\*{3,}[\w-]*", "[key]", message[:MAX_MESSAGE_CHARS])
        return RunError(f"The model server at {server} {message}", code=self.code)


def network_failure(error: OSError, *, midway: bool) -> ModelFailure:
    if isinstance(error, TimeoutError):
        return ModelFailure("did not answer in time.", "model_timeout", retry=True)
    if midway:
        return ModelFailure(f"broke off before the end of its answer: {error}")
    # A bad certificate is also a ValueError, and will be no better next time.
    retry = not isinstance(error, ValueError)
    return ModelFailure(f"could not be reached: {error}", "model_unreachable", retry)


def status_failure(status: int, headers: dict[bytes, bytes], body: bytes) -> ModelFailure:
    if 300 <= status < 400:
        return ModelFailure(f"redirected ({status}). Store its new address as the base URL.")
    try:
        error = msgspec.json.decode(body)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        error = body.decode(errors="replace").strip()
    if isinstance(error, dict):
        error = error.get("error") or error
    failure = _failure(status, f"answered {status}", error)
    failure.retry_after_s = _retry_after(headers.get(b"retry-after", b"").decode("latin-1"))
    return failure


def reported_failure(error: Any) -> ModelFailure:
    """An error inside an answer that began with status 200."""
    fields = error if isinstance(error, dict) else {}
    status = 500 if fields.get("type") == "server_error" else 200
    if isinstance(fields.get("code"), int):
        status = fields["code"]
    return _failure(status, "reported an error", error)


def _failure(status: int, lead: str, error: Any) -> ModelFailure:
    fields = error if isinstance(error, dict) else {}
    passing = status in (408, 409, 429) or status >= 500
    return ModelFailure(
        f"{lead}: {fields.get('message') or fields.get('detail') or error or 'no reason given'}",
        _CODES.get(status, "model_error"),
        retry=passing and fields.get("code") != "insufficient_quota",
        status=status,
        parameter=fields.get("param"),
    )


def _retry_after(header: str) -> float | None:
    from email.utils import parsedate_to_datetime  # Slow to import, and seldom needed.

    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return None
