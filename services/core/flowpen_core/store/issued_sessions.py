"""Sessions of people whom the OIDC issuer vouches for."""

from sqlalchemy import delete

from flowpen_core.db.database import Database
from flowpen_core.db.tables import keys
from flowpen_core.ids import new_id, now
from flowpen_core.store.changes import Change, change
from flowpen_core.store.keys import digest_of, new_token
from flowpen_core.store.people import enrol
from flowpen_core.store.sign_in import SESSION_LIFETIME
from flowpen_core.tenant import Caller


async def start(db: Database, person: Caller) -> str:
    """Its token. Their other sessions end if the issuer now gives another role."""
    token = new_token()

    def write(change: Change) -> None:
        user_id = enrol(change, person)
        sessions = delete(keys).filter_by(tenant_id=change.tenant_id, is_session=True)
        change.connection.execute(sessions.where(keys.c.expires_at < now()))
        who = {"user_id": user_id, "name": person.name, "role": person.role}
        secret = {"digest": digest_of(token), "expires_at": now() + SESSION_LIFETIME}
        change.insert(keys, id=new_id(), is_session=True, **who, **secret)
        change.audit("signed_in", by="oidc", role=person.role)

    await change(db, person, person.tenant.id, write)
    return token
