"""The people of a tenant. An admin invites them, and never learns their passwords."""

from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct
from sqlalchemy import Row, update

from flowpen.errors import Conflict
from flowpen_core.db.database import Database
from flowpen_core.db.tables import keys, users
from flowpen_core.ids import TenantId, new_id, now
from flowpen_core.store.changes import Change, change, owned_rows
from flowpen_core.store.keys import digest_of, new_token
from flowpen_core.store.people import MAX_USERS, person_behind, void_invitations_by
from flowpen_core.tenant import Actor, Role

INVITATION_LIFETIME = timedelta(days=7)


class Account(Struct):
    id: str
    email: str
    role: Role
    has_password: bool
    single_sign_on: bool
    created_at: datetime


class Invited(Account):
    invitation: str
    """Shown this once. Whoever has it can set the account's password."""
    invitation_expires_at: datetime


class Accounts:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def all(self, tenant_id: TenantId) -> list[Account]:
        rows = await self._db.read(lambda connection: owned_rows(connection, tenant_id, users))
        return [Account(*_shown(row)) for row in rows]

    async def invite(self, actor: Actor, tenant_id: TenantId, email: str, role: Role) -> Invited:
        def write(change: Change) -> Invited:
            change.require_room(users, MAX_USERS)
            change.require_free(users, "email", email.lower())
            user_id = new_id()
            change.insert(users, id=user_id, email=email.lower(), role=role)
            return _invite(change, user_id)

        return await change(self._db, actor, tenant_id, write)

    async def invite_again(self, actor: Actor, tenant_id: TenantId, user_id: str) -> Invited:
        """For an invitation that has expired, or a password that is forgotten."""
        return await change(self._db, actor, tenant_id, lambda change: _invite(change, user_id))

    async def set_role(
        self, actor: Actor, tenant_id: TenantId, user_id: str, role: Role
    ) -> Account:
        def write(change: Change) -> Account:
            if (user := _invited(change, user_id)).role != role:
                change.audit("user.role_changed", email=user.email, role=role)
            if role != "admin":
                void_invitations_by(change, user_id)
            change.update(users, user_id, {"role": role})
            sessions = update(keys).filter_by(user_id=user_id, is_session=True)
            change.connection.execute(sessions.values(role=role))
            return Account(*_shown(change.row(users, user_id)))

        return await change(self._db, actor, tenant_id, write)

    async def remove(self, actor: Actor, tenant_id: TenantId, user_id: str) -> None:
        """Their sessions end, and so do the keys and invitations that they made, and have seen."""

        def write(change: Change) -> None:
            change.audit("user.removed", email=change.delete(users, user_id).email)
            void_invitations_by(change, user_id)

        await change(self._db, actor, tenant_id, write)


def _invite(change: Change, user_id: str) -> Invited:
    row, token, expiry = _invited(change, user_id), new_token(), now() + INVITATION_LIFETIME
    invitation = {"invitation_digest": digest_of(token), "invitation_expires_at": expiry}
    change.update(users, user_id, {**invitation, "invited_by": person_behind(change)})
    change.audit("user.invited", email=row.email, role=row.role)
    return Invited(*_shown(row), token, expiry)


def _invited(change: Change, user_id: str) -> Row[Any]:
    if (user := change.row(users, user_id)).subject:
        cause = "this person uses single sign-on, so the issuer holds their role and password"
        raise Conflict(cause, code="single_sign_on")
    return user


def _shown(row: Row[Any]) -> tuple[str, str, Role, bool, bool, datetime]:
    return row.id, row.email, row.role, bool(row.password_hash), bool(row.subject), row.created_at
