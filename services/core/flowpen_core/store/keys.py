"""API keys. Only their hashes are stored; being random and long, they need no slow hash."""

import hashlib
import hmac
import re
import secrets
from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct
from sqlalchemy import bindparam, select

from flowpen.errors import BadInput, NotFound, Unauthenticated
from flowpen_core.db.database import Database
from flowpen_core.db.tables import keys, tenants, users
from flowpen_core.ids import FlowId, TenantId, new_id, now
from flowpen_core.store.changes import Change, as_struct, change, owned_rows
from flowpen_core.store.flows import find_flow
from flowpen_core.store.people import VOUCHED_FOR, person_behind
from flowpen_core.store.tenants import Tenants
from flowpen_core.tenant import RANKS, Actor, Caller, Role

OPERATOR = Actor("", "operator")

KEY_LIFETIME = timedelta(days=365)
MAX_KEYS = 10_000

_AT_THE_ISSUER = users.c.subject, users.c.vouched_at
_BY_DIGEST = (
    select(keys, tenants.c.revision, users.c.role.label("user_role"), *_AT_THE_ISSUER)
    .join(tenants, tenants.c.id == keys.c.tenant_id)
    .outerjoin(users, users.c.id == keys.c.user_id)
    .where(keys.c.digest == bindparam("digest"))
)


class KeyRecord(Struct):
    id: str
    name: str
    role: Role
    flow_id: FlowId | None
    user_id: str | None
    created_at: datetime
    expires_at: datetime


class NewKey(KeyRecord):
    api_key: str = ""
    """Shown this once."""


def new_token() -> str:
    return f"fp-{secrets.token_urlsafe(32)}"


def holds_key(text: str) -> bool:
    return bool(re.search(r"fp-[\w-]{43}", text))


def digest_of(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class Keys:
    def __init__(self, db: Database, tenants: Tenants, operator_digest: str) -> None:
        self._db = db
        self._tenants = tenants
        self._operator_digest = operator_digest

    async def authenticate(self, token: str) -> Actor:
        if not token:
            raise Unauthenticated(
                "send a key as x-api-key or as a bearer token. The server printed its first keys "
                "when it first started, and GET /api/v1/openapi.json describes the API"
            )
        digest = digest_of(token)
        if hmac.compare_digest(digest, self._operator_digest):
            return OPERATOR
        row = await self._db.find(_BY_DIGEST, {"digest": digest})
        if row is None:
            raise Unauthenticated("the key is not valid")
        if row.expires_at <= now():
            raise Unauthenticated(f"the key expired on {row.expires_at:%Y-%m-%d}", code="expired")
        if row.vouched_at and row.vouched_at + VOUCHED_FOR <= now():
            cause = f"the key's maker has not used single sign-on for {VOUCHED_FOR.days} days"
            raise Unauthenticated(f"{cause}; it works again once they sign in", code="expired")
        tenant = await self._tenants.at(row.tenant_id, row.revision)
        tenant.require_active()
        # A key can do no more than the person who made it can do now.
        role = min(row.role, row.user_role or row.role, key=RANKS.__getitem__)
        person = row.user_id, row.is_session, row.subject
        return Caller(row.id, row.name, tenant, role, row.flow_id, *person)

    async def create(
        self,
        actor: Actor,
        tenant_id: TenantId,
        name: str,
        role: Role,
        flow_id: str | None,
        expires_at: datetime | None,
    ) -> NewKey:
        return await change(
            self._db, actor, tenant_id, lambda to: add_key(to, name, role, flow_id, expires_at)
        )

    async def all(self, tenant_id: TenantId) -> list[KeyRecord]:
        rows = await self._db.read(lambda connection: owned_rows(connection, tenant_id, keys))
        return [as_struct(row, KeyRecord) for row in rows if not row.is_session]

    async def replace(
        self, actor: Actor, tenant_id: TenantId, key_id: str, expires_at: datetime | None
    ) -> NewKey:
        """A new secret under the same id, so that a runner keeps its runs and conversations."""

        def write(change: Change) -> NewKey:
            if change.row(keys, key_id).is_session:
                raise NotFound(f"there is no key '{key_id}'")
            token = new_token()
            change.update(keys, key_id, _secret_columns(change, token, expires_at))
            return _announce(change, "key.replaced", key_id, token)

        return await change(self._db, actor, tenant_id, write)

    async def revoke(self, actor: Actor, tenant_id: TenantId, key_id: str) -> None:
        def write(change: Change) -> None:
            key = change.delete(keys, key_id)
            change.audit(
                "signed_out" if key.is_session else "key.revoked", id=key_id, name=key.name
            )

        await change(self._db, actor, tenant_id, write)


def add_key(
    change: Change,
    name: str,
    role: Role,
    flow_id: str | None = None,
    expires_at: datetime | None = None,
) -> NewKey:
    change.require_room(keys, MAX_KEYS)
    if flow_id is not None:
        if not (flow := find_flow(change.connection, change.tenant_id, flow_id)):
            raise NotFound(f"there is no flow '{flow_id}'")
        flow_id = flow.id
        if role != "runner":
            raise BadInput("only a runner's key can be limited to one flow")
    key_id, token = new_id(), new_token()
    secret = _secret_columns(change, token, expires_at)
    change.insert(
        keys, id=key_id, name=name, role=role, flow_id=flow_id, is_session=False, **secret
    )
    return _announce(change, "key.created", key_id, token)


def _secret_columns(change: Change, token: str, expires_at: datetime | None) -> dict[str, Any]:
    if expires_at and expires_at <= now():
        raise BadInput("expires_at is in the past")
    if expires_at and expires_at >= now() + 100 * KEY_LIFETIME:
        raise BadInput("expires_at must lie within the next hundred years")
    return {
        "digest": digest_of(token),
        "expires_at": expires_at or now() + KEY_LIFETIME,
        "user_id": person_behind(change),
    }


def _announce(change: Change, action: str, key_id: str, token: str) -> NewKey:
    key = as_struct(change.row(keys, key_id), NewKey)
    change.audit(action, id=key_id, name=key.name, role=key.role)
    key.api_key = token
    return key
