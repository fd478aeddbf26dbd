"""Renews OAuth access tokens. The database lets one caller do so, on whichever worker."""

import asyncio
import time
from contextlib import aclosing
from functools import partial
from urllib.parse import quote_plus, urlencode, urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from flowpen.errors import RunError
from flowpen_core.chores import patiently
from flowpen_core.credentials import Basic, OAuth
from flowpen_core.ids import TenantId
from flowpen_core.store.tool_use import ToolUse
from flowpen_core.turns import Turns
from flowpen_worker.egress import Guard
from flowpen_worker.fetching import Fetcher

TIMEOUT_S = 20
EARLY_S = 60
"""A token is renewed this long before it expires, or at half its life if that is later."""

_POLL_S = 0.1
_MAX_ANSWER_BYTES = 65_536
_RENEWALS = Turns()


class _Issued(Struct):
    access_token: str = ""
    refresh_token: str | None = None
    expires_in: float | None = None
    error: str = ""


def is_usable(secret: OAuth, refused: str) -> bool:
    is_due = secret.renew_at is not None and secret.renew_at <= time.time()
    return secret.access_token not in ("", refused) and not is_due


async def renewed(
    store: ToolUse, fetcher: Fetcher, guard: Guard, credential_id: str, old_token: str
) -> OAuth:
    tenant_id = TenantId(guard.tenant_id)

    async def renew() -> OAuth:
        while True:
            claim = store.claim_renewal(tenant_id, credential_id, old_token, 2 * TIMEOUT_S)
            secret, is_ours = await claim
            if is_ours:
                break
            if secret.access_token != old_token:
                return secret
            await asyncio.sleep(_POLL_S)
        try:
            secret = await request_token(fetcher, guard, secret, _renewal_grant(secret))
        finally:
            await patiently(partial(store.end_renewal, tenant_id, credential_id, secret))
        return secret

    # It outlives a cancelled run, or a refresh token that works once would be lost.
    return await _RENEWALS.take(credential_id, renew)


def _renewal_grant(secret: OAuth) -> dict[str, str]:
    if secret.refresh_token:
        return {"grant_type": "refresh_token", "refresh_token": secret.refresh_token}
    return {"grant_type": "client_credentials", "scope": secret.scope}


async def request_token(
    fetcher: Fetcher, guard: Guard, secret: OAuth, grant: dict[str, str]
) -> OAuth:
    url = urlsplit(secret.token_url)
    form = grant | {"resource": secret.resource}
    headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
    if secret.client_secret and secret.client_auth == "basic":
        client = Basic(quote_plus(secret.client_id), quote_plus(secret.client_secret))
        headers |= client.placed().headers
    else:
        form |= {"client_id": secret.client_id, "client_secret": secret.client_secret}
    body, answer = urlencode({name: value for name, value in form.items() if value}).encode(), b""
    try:
        async with (
            asyncio.timeout(TIMEOUT_S),
            fetcher.send(guard, "POST", url, headers, body, TIMEOUT_S) as response,
            aclosing(response.aiter_stream()) as pieces,
        ):
            async for piece in pieces:
                if len(answer := answer + piece) > _MAX_ANSWER_BYTES:
                    break
        issued = msgspec.json.decode(answer, type=_Issued, strict=False)
    except OSError as error:
        raise _failure(url.netloc, str(error) or "it did not answer in time") from None
    except msgspec.DecodeError:
        issued = _Issued()
    token = issued.access_token
    if not (token and token.isascii() and token.isprintable() and len(token) <= 8_000):
        raise _failure(url.netloc, issued.error[:100] or f"it answered {response.status}")
    life_s = issued.expires_in
    return replace(
        secret,
        access_token=token,
        refresh_token=issued.refresh_token or secret.refresh_token,
        renew_at=time.time() + max(life_s - EARLY_S, life_s / 2) if life_s else None,
    )


def _failure(host: str, cause: str) -> RunError:
    return RunError(f"{host} gave no OAuth token: {cause}", code="tool_auth")
