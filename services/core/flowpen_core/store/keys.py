"""API keys. Only their hashes are stored; being random and long, they need no slow hash."""

import hashlib
import hmac
import secrets
from datetime import datetime

from msgspec import Struct
from sqlalchemy import bindparam, select

from flowpen.errors import BadInput, Unauthenticated
from flowpen_core.db.database import Database
from flowpen_core.db.tables import flows, keys, tenants
from flowpen_core.ids import FlowId, TenantId, new_id
from flowpen_core.store.changes import Change, as_struct, change, owned_rows
from flowpen_core.store.tenants import Tenants
from flowpen_core.tenant import Actor, Caller, Role

OPERATOR = Actor("", "operator")

_BY_DIGEST = (
    select(
        keys.c.id, keys.c.name, keys.c.role, keys.c.flow_id, keys.c.tenant_id, tenants.c.revision
    )
    .join(tenants)
    .where(keys.c.digest == bindparam("digest"))
)


class KeyRecord(Struct):
    id: str
    name: str
    role: Role
    flow_id: FlowId | None
    created_at: datetime


class NewKey(KeyRecord):
    api_key: str = ""
    """Shown this once."""


def new_token() -> str:
    return f"fp-{secrets.token_urlsafe(32)}"


def digest_of(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class Keys:
    def __init__(self, db: Database, tenants: Tenants, operator_digest: str) -> None:
        self._db = db
        self._tenants = tenants
        self._operator_digest = operator_digest

    async def authenticate(self, token: str) -> Actor:
        if not token:
            raise Unauthenticated("send a key as x-api-key or as a bearer token")
        digest = digest_of(token)
        if hmac.compare_digest(digest, self._operator_digest):
            return OPERATOR
        row = await self._db.read(lambda db: db.execute(_BY_DIGEST, {"digest": digest}).first())
        if row is None:
            raise Unauthenticated("the key is not valid")
        tenant = await self._tenants.at(row.tenant_id, row.revision)
        return Caller(row.id, row.name, tenant, row.role, row.flow_id)

    async def create(
        self, actor: Actor, tenant_id: TenantId, name: str, role: Role, flow_id: str | None
    ) -> NewKey:
        return await change(
            self._db, actor, tenant_id, lambda change: add_key(change, name, role, flow_id)
        )

    async def all(self, tenant_id: TenantId) -> list[KeyRecord]:
        rows = await self._db.read(lambda connection: owned_rows(connection, tenant_id, keys))
        return [as_struct(row, KeyRecord) for row in rows]

    async def revoke(self, actor: Actor, tenant_id: TenantId, key_id: str) -> None:
        def write(change: Change) -> None:
            change.audit("key.revoked", id=key_id, name=change.delete(keys, key_id).name)

        await change(self._db, actor, tenant_id, write)


def add_key(change: Change, name: str, role: Role, flow_id: str | None = None) -> NewKey:
    if flow_id is not None:
        change.row(flows, flow_id)
        if role != "runner":
            raise BadInput("only a runner's key can be limited to one flow")
    key_id, token = new_id(), new_token()
    change.insert(keys, id=key_id, name=name, role=role, flow_id=flow_id, digest=digest_of(token))
    change.audit("key.created", id=key_id, name=name, role=role)
    key = as_struct(change.row(keys, key_id), NewKey)
    key.api_key = token
    return key
