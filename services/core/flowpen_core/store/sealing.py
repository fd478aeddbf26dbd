"""Keeps all stored secrets under the key that is in force."""

import base64

from sqlalchemy import Connection, select, update

from flowpen_core.db.tables import providers, variables, webhooks
from flowpen_core.store import server_state
from flowpen_core.vault import Vault

_STATE = "secret_key"


def adopt_key(connection: Connection, vault: Vault) -> bool:
    """Encrypt everything anew while keys are changing. Returns whether this is the first start."""
    stored = server_state.get(connection, _STATE)
    fingerprint = vault.fingerprint("", "")
    if stored and stored["fingerprint"] == fingerprint and not vault.has_old_keys:
        return False
    if stored:
        # With no secret stored yet, this is what tells a mistyped key from a new one.
        vault.open("", base64.b64decode(stored["probe"]))
    for table in providers, variables, webhooks:
        for row in connection.execute(select(*table.c["id", "tenant_id", "sealed"])).all():
            sealed = vault.seal(row.tenant_id, vault.open(row.tenant_id, row.sealed))
            unchanged = update(table).filter_by(id=row.id, sealed=row.sealed)
            connection.execute(unchanged.values(sealed=sealed))
    probe = base64.b64encode(vault.seal("", "")).decode()
    server_state.put(connection, _STATE, {"fingerprint": fingerprint, "probe": probe})
    return not stored


def is_set_up(connection: Connection) -> bool:
    return server_state.get(connection, _STATE) is not None
