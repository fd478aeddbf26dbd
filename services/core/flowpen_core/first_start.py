"""Makes what a new installation needs. Several processes may start at once."""

import logging
from dataclasses import dataclass

from sqlalchemy import Connection

from flowpen_core.db.database import take_turns
from flowpen_core.settings import Settings
from flowpen_core.store import server_state
from flowpen_core.store.changes import Change
from flowpen_core.store.keys import OPERATOR, add_key, digest_of, new_token
from flowpen_core.store.sealing import adopt_key
from flowpen_core.store.tenants import add_tenant
from flowpen_core.vault import Vault

logger = logging.getLogger("flowpen")

DEFAULT_TENANT = "default"
_SHORTEST_SAFE_KEY = 20


@dataclass
class FirstKeys:
    """The keys that this start made. They are not stored, so they can be shown only now."""

    operator: str | None = None
    default_admin: str | None = None


def set_up(connection: Connection, settings: Settings, vault: Vault) -> tuple[str, FirstKeys]:
    """Returns the digest of the operator's key too."""
    take_turns(connection, "set-up")
    made = FirstKeys()
    if adopt_key(connection, vault):
        tenant = add_tenant(connection, OPERATOR, DEFAULT_TENANT)
        # Whoever sets the operator's key runs a service, whose log should hold no key.
        if not settings.admin_key:
            change = Change(connection, OPERATOR, tenant.id)
            made.default_admin = add_key(change, "first admin", "admin").api_key
    if settings.admin_key:
        # The key that was made earlier may have leaked, and must not come back.
        server_state.put(connection, "operator_key", "")
        return digest_of(settings.admin_key), made
    if not server_state.get(connection, "operator_key"):
        made.operator = new_token()
        server_state.put(connection, "operator_key", digest_of(made.operator))
    return server_state.get(connection, "operator_key"), made


def warn_of_short_keys(settings: Settings) -> None:
    for name, key in ("ADMIN_KEY", settings.admin_key), ("SECRET_KEY", settings.secret_key):
        if 0 < len(key) < _SHORTEST_SAFE_KEY:
            message = "FLOWPEN_%s has fewer than %d characters, so it can be guessed"
            logger.warning(message, name, _SHORTEST_SAFE_KEY)
