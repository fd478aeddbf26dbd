"""Tells callers that their runs have ended, as the Standard Webhooks specification describes."""

import asyncio
import base64
import hmac
from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec

from flowpen.errors import RunError, Unavailable
from flowpen_core.core import Core
from flowpen_core.ids import RunId, TenantId, now
from flowpen_core.store.webhooks import TIMEOUT_S, Delivery
from flowpen_core.webhook_secrets import signing_key
from flowpen_worker.egress import tenants_guard

if TYPE_CHECKING:
    from flowpen_worker.guarded_http import GuardedHttp

# A tenant whose receiver hangs must leave room for the others.
_AT_ONCE = 200
_AT_ONCE_FOR_A_TENANT = 20
_GONE = 410


class WebhookSender:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._under_way: dict[RunId, tuple[TenantId, asyncio.Task[None]]] = {}

    async def send_due(self) -> None:
        """Returns when all that is due has been started."""
        while await self._start_some():
            tasks = [task for _, task in self._under_way.values()]
            await asyncio.wait(tasks, timeout=1, return_when=asyncio.FIRST_COMPLETED)

    async def close(self) -> None:
        if tasks := [task for _, task in self._under_way.values()]:
            await asyncio.wait(tasks, timeout=TIMEOUT_S)
        if "_http" in vars(self):
            await self._http.aclose()

    @cached_property
    def _http(self) -> "GuardedHttp":
        from flowpen_worker.guarded_http import GuardedHttp

        return GuardedHttp()

    async def _start_some(self) -> bool:
        """Returns whether any call is under way."""
        full: set[TenantId] = set()
        while True:
            due = await self._core.webhooks.due(full, _AT_ONCE - len(self._under_way))
            load = Counter(tenant_id for tenant_id, _ in self._under_way.values())
            for run_id, tenant_id in due:
                if run_id not in self._under_way and load[tenant_id] < _AT_ONCE_FOR_A_TENANT:
                    load[tenant_id] += 1
                    self._under_way[run_id] = tenant_id, asyncio.create_task(self._deliver(run_id))
            # A tenant's backlog can fill the whole page, so ask again without it.
            if not (filled := {id for _, id in due if load[id] >= _AT_ONCE_FOR_A_TENANT}):
                return bool(self._under_way)
            full |= filled

    async def _deliver(self, run_id: RunId) -> None:
        webhooks = self._core.webhooks
        try:
            if delivery := await webhooks.take(run_id):
                error, retry = await self._post(delivery)
                await webhooks.settle(delivery, error, retry=retry)
        except Unavailable:
            pass  # It becomes due again by itself.
        finally:
            del self._under_way[run_id]

    async def _post(self, delivery: Delivery) -> tuple[str | None, bool]:
        """What went wrong, if anything, and whether another try could help."""
        tenant = await self._core.tenants.at(delivery.tenant_id, delivery.tenant_revision)
        if tenant.suspended:
            return "the tenant is suspended", True
        guard = tenants_guard(tenant, self._core.settings.allowed_hosts)
        run = delivery.run
        kind = "run.paused" if run.pause else "run.finished"
        body = msgspec.json.encode(
            {"type": kind, "timestamp": run.finished_at or now(), "data": run}
        )
        url, headers = urlsplit(delivery.webhook.url), _headers(delivery, body)
        try:
            async with (
                asyncio.timeout(TIMEOUT_S),
                self._http.request(guard, "POST", url, headers, body, TIMEOUT_S) as answer,
            ):
                is_taken = 200 <= answer.status < 300
                return None if is_taken else f"it answered {answer.status}", answer.status != _GONE
        except RunError as refusal:
            return str(refusal), True
        except OSError as error:
            return str(error) or f"it did not answer within {TIMEOUT_S} s", True


def _headers(delivery: Delivery, body: bytes) -> dict[str, str]:
    run, timestamp = delivery.run, int(now().timestamp())
    message_id = f"{run.id}-paused-{run.resumes}" if run.pause else f"{run.id}-finished"
    signed = f"{message_id}.{timestamp}.".encode() + body
    signature = hmac.digest(signing_key(delivery.webhook.secret), signed, "sha256")
    return {
        "Content-Type": "application/json",
        "User-Agent": "Flowpen",
        "webhook-id": message_id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
