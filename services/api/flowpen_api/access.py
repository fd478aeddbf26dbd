"""Who is calling. A request without a valid key is refused before its body is read."""

import hmac
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Annotated

from fastapi import Depends
from starlette.datastructures import Headers, QueryParams
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flowpen.errors import FlowpenError, Forbidden, NotFound
from flowpen.limits import MAX_FILE_BYTES
from flowpen_api import console_files, cookies, oidc
from flowpen_api.errors import answer_for
from flowpen_api.rates import RateLimiter
from flowpen_core.core import Core
from flowpen_core.monitoring import logs
from flowpen_core.store.keys import digest_of
from flowpen_core.tenant import Actor, Caller, Role, Tenant

OAUTH_CALLBACK = "/api/v1/tools/oauth/callback"
OPEN_PATHS = frozenset(
    {
        "/",
        OAUTH_CALLBACK,
        "/health",
        "/health/ready",
        "/health_check",
        "/api/v1/login",
        "/api/v1/session",
        "/api/v1/oidc",
        "/api/v1/oidc/start",
        "/api/v1/oidc/callback",
        "/api/v1/invitations/accept",
    }
)

_SCRAPER = Actor("", "metrics")


class RequireKey:
    def __init__(self, app: ASGIApp, core: Core) -> None:
        self._app = app
        self._core = core
        self._rates = RateLimiter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        logs.subject.set(None)  # A connection's next request can inherit the last one's context.
        if scope["type"] != "lifespan" and not _is_open(scope["path"]):
            try:
                headers = Headers(scope=scope)
                if not (token := _token(headers) or _in_query(scope)) and (
                    ticket := cookies.ticket_in(headers)
                ):
                    cookies.require_own_page(scope["method"], headers)
                    token = await self._core.browsers.token_in(ticket)
                    headers = _without(headers, ticket)
                elif oidc.is_issued(self._core.settings, token):
                    headers = _without(headers, token)
                scope["user"] = actor = await self._identify(scope["path"], token)
                if isinstance(actor, Caller):
                    scope["user"] = replace(actor, headers=headers)
                    logs.subject.set({"tenant_id": actor.tenant.id})
                    receive = self._charged(actor.tenant, headers, receive)
            except FlowpenError as error:
                answer = answer_for(error)
                if answer.status_code == 401:
                    answer.headers.update(oidc.challenge(self._core.settings, scope["path"]))
                await answer(scope, receive, send)
                return
        await self._app(scope, receive, send)

    async def _identify(self, path: str, token: str) -> Actor:
        if path == "/metrics" and self._is_metrics_key(token):
            return _SCRAPER
        if oidc.is_issued(self._core.settings, token):
            return await oidc.bearer_of(self._core, token, path)
        return await self._core.keys.authenticate(token)

    def _charged(self, tenant: Tenant, headers: Headers, receive: Receive) -> Receive:
        """A body that does not state its length is charged as it arrives."""
        self._rates.charge(tenant, min(int(headers.get("content-length", 0)), MAX_FILE_BYTES))
        if "transfer-encoding" not in headers:
            return receive

        async def counted() -> Message:
            message = await receive()
            self._rates.charge_more(tenant, len(message.get("body", b"")))
            return message

        return counted

    def _is_metrics_key(self, token: str) -> bool:
        key = self._core.settings.metrics_key
        return bool(key) and hmac.compare_digest(digest_of(token), digest_of(key))


def _is_open(path: str) -> bool:
    return path in OPEN_PATHS or path.startswith((console_files.PREFIX, oidc.METADATA_PATH))


def _without(headers: Headers, credential: str) -> Headers:
    """A tool provider can ask for a caller's headers, and must not get what signs the caller in."""
    secret = credential.encode("latin-1", errors="replace")
    kept = [(name, value) for name, value in headers.raw if name != b"cookie"]
    return Headers(raw=[(name, value) for name, value in kept if secret not in value])


def _token(headers: Headers) -> str:
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    return (headers.get("x-api-key") or (bearer if scheme.lower() == "bearer" else "")).strip()


def _in_query(scope: Scope) -> str:
    """Many senders of webhooks take only a URL. Elsewhere keys stay out of URLs."""
    if not scope["path"].startswith("/api/v1/webhook/"):
        return ""
    return QueryParams(scope["query_string"]).get("x-api-key", "")


async def _core(request: Request) -> Core:
    core: Core = request.app.state.core
    return core


async def _actor(request: Request) -> Actor:
    actor: Actor = request.user
    return actor


def _in_tenant(role: Role) -> Callable[[Request], Awaitable[Caller]]:
    async def caller(request: Request) -> Caller:
        if not isinstance(caller := request.user, Caller):
            raise Forbidden(
                "the operator's key only manages tenants; make a tenant's key with "
                "POST /api/v1/tenants/{id}/keys"
            )
        caller.require(role)
        return caller

    return caller


async def _operator(request: Request) -> Actor:
    if isinstance(actor := await _actor(request), Caller):
        if "tenant_id" in request.path_params:
            _require_own(actor, request.path_params["tenant_id"])
        raise Forbidden("this needs the operator's key")
    return actor


async def _managed_tenant(request: Request, tenant_id: str) -> Tenant:
    if not isinstance(caller := request.user, Caller):
        return await (await _core(request)).tenants.get(tenant_id)
    _require_own(caller, tenant_id)
    caller.require("admin")
    return caller.tenant


def _require_own(caller: Caller, tenant_id: str) -> None:
    if tenant_id not in (caller.tenant.id, caller.tenant.name):
        raise NotFound(f"there is no tenant '{tenant_id}'")


TheCore = Annotated[Core, Depends(_core)]
Anyone = Annotated[Actor, Depends(_actor)]
Operator = Annotated[Actor, Depends(_operator)]
Runner = Annotated[Caller, Depends(_in_tenant("runner"))]
Member = Annotated[Caller, Depends(_in_tenant("member"))]
Admin = Annotated[Caller, Depends(_in_tenant("admin"))]
ManagedTenant = Annotated[Tenant, Depends(_managed_tenant)]
"""The tenant in the path, by id or name, for its own admin or the operator."""
