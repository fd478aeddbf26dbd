"""Who stands behind a key or an invitation. The OIDC issuer's people get an account for that."""

from dataclasses import replace
from datetime import timedelta

from sqlalchemy import bindparam, delete, select, update

from flowpen_core.db.database import Database
from flowpen_core.db.tables import keys, users
from flowpen_core.ids import new_id, now
from flowpen_core.store.changes import Change, change
from flowpen_core.tenant import Caller

MAX_USERS = 10_000
VOUCHED_FOR = timedelta(days=30)
"""An issuer does not say when it removes somebody, so their keys last only while they come back."""
_RENEWED_AFTER = timedelta(days=1)
"""Longer than a session, which a token with fewer claims than the ID token would otherwise end."""

_BY_SUBJECT = select(users.c.id, users.c.vouched_at).filter_by(
    tenant_id=bindparam("tenant_id"), subject=bindparam("subject")
)


async def with_account(db: Database, bearer: Caller) -> Caller:
    """A token vouches for its bearer as a sign-in does, since many never open the console."""
    known = await db.find(_BY_SUBJECT, {"tenant_id": bearer.tenant.id, "subject": bearer.subject})
    if known is None:
        return bearer
    if known.vouched_at + _RENEWED_AFTER > now():
        return replace(bearer, user_id=known.id)
    user_id = await change(db, bearer, bearer.tenant.id, lambda to: enrol(to, bearer))
    return replace(bearer, user_id=user_id)


def person_behind(change: Change) -> str | None:
    """The account of whoever makes this change. The bearer of a token gets one only now."""
    if not isinstance(caller := change.actor, Caller):
        return None
    is_bearer = caller.key_id == caller.subject
    return enrol(change, caller) if is_bearer else caller.user_id


def enrol(change: Change, person: Caller) -> str:
    """By subject and never by email, so that nobody takes over an account that has a password."""
    own = select(users).filter_by(tenant_id=change.tenant_id, subject=person.subject)
    vouched = {"role": person.role, "vouched_at": now()}
    if not (known := change.connection.execute(own).first()):
        change.require_room(users, MAX_USERS)
        email = change.free(users, "email", person.name.lower()[:200], " ({})")
        change.insert(users, id=(made := new_id()), email=email, subject=person.subject, **vouched)
        return made
    user_id: str = known.id
    if known.role != person.role:
        change.connection.execute(delete(keys).filter_by(user_id=user_id, is_session=True))
        if person.role != "admin":
            void_invitations_by(change, user_id)
    change.update(users, user_id, vouched)
    return user_id


def void_invitations_by(change: Change, user_id: str) -> None:
    theirs = update(users).filter_by(tenant_id=change.tenant_id, invited_by=user_id)
    change.connection.execute(theirs.values(invitation_digest=None, invitation_expires_at=None))
