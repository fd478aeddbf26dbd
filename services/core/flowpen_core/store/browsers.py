"""What lets a browser in: the ticket that its cookie holds, and the link that `serve` prints."""

import secrets
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import timedelta

from sqlalchemy import Connection, delete

from flowpen.errors import Unauthenticated, Unavailable
from flowpen_core.db.database import Database, take_turns
from flowpen_core.db.tables import keys
from flowpen_core.ids import TenantId, new_id, now
from flowpen_core.store import server_state
from flowpen_core.store.changes import change_in
from flowpen_core.store.keys import digest_of, new_token
from flowpen_core.store.sign_in import SESSION_LIFETIME
from flowpen_core.tenant import Actor
from flowpen_core.vault import Vault

LINK_LIFETIME = timedelta(hours=1)

_TICKET = "browser ticket"
_LINK = "console_link"


class Browsers:
    def __init__(self, db: Database, vault: Vault) -> None:
        self._db = db
        self._vault = vault

    def ticket_for(self, token: str) -> str:
        """Sealed and dated, because cookies also go to a host's other ports, and keys last long."""
        end = int((now() + SESSION_LIFETIME).timestamp())
        sealed = self._vault.seal(_TICKET, f"{end} {token}")
        return urlsafe_b64encode(sealed).decode().rstrip("=")

    def token_in(self, ticket: str) -> str:
        try:
            opened = self._vault.open(_TICKET, urlsafe_b64decode(f"{ticket}=="))
        except (ValueError, Unavailable):
            opened = "0"
        end, _, token = opened.partition(" ")
        if int(end) <= now().timestamp():
            raise Unauthenticated("the session has ended; sign in again", code="expired")
        return token

    async def new_link(self, tenant_id: TenantId) -> str:
        """A secret that signs one browser in as the tenant's admin. It voids the one before."""
        secret, end = secrets.token_urlsafe(32), time.time() + LINK_LIFETIME.total_seconds()
        link = {"digest": digest_of(secret), "end": end, "tenant_id": tenant_id}
        await self._db.write(lambda connection: server_state.put(connection, _LINK, link))
        return secret

    async def follow_link(self, secret: str) -> str:
        """The token of a new session."""
        token, key_id, digest = new_token(), new_id(), digest_of(secret)

        def write(connection: Connection) -> None:
            take_turns(connection, _LINK)
            link = server_state.get(connection, _LINK)
            if not link or link["digest"] != digest or link["end"] <= time.time():
                raise Unauthenticated("the link has expired or has been used; sign in with a key")
            server_state.put(connection, _LINK, {})
            change = change_in(connection, Actor(key_id, "admin"), link["tenant_id"])
            earlier = delete(keys).filter_by(tenant_id=change.tenant_id, is_session=True)
            connection.execute(earlier.where(keys.c.expires_at < now()))
            session = {"digest": digest_of(token), "expires_at": now() + SESSION_LIFETIME}
            change.insert(keys, id=key_id, name="admin", role="admin", is_session=True, **session)
            change.audit("signed_in")

        await self._db.write(write)
        return token
