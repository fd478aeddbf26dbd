"""Keeps all stored secrets under the key that is in force."""

import base64

from sqlalchemy import Connection, select, update

from flowpen_core.db.tables import providers, variables
from flowpen_core.store import server_state
from flowpen_core.vault import Vault

_STATE = "secret_key"


def adopt_key(connection: Connection, vault: Vault) -> bool:
    """Encrypt everything anew if the key has changed. Returns whether this is the first start."""
    stored = server_state.get(connection, _STATE)
    fingerprint = vault.fingerprint("", "")
    if stored and stored["fingerprint"] == fingerprint:
        return False
    if stored:
        # With no secret stored yet, this is what tells a mistyped key from a new one.
        vault.open("", base64.b64decode(stored["probe"]))
    for table in providers, variables:
        for row in connection.execute(select(*table.c["id", "tenant_id", "sealed"])).all():
            sealed = vault.seal(row.tenant_id, vault.open(row.tenant_id, row.sealed))
            connection.execute(update(table).filter_by(id=row.id).values(sealed=sealed))
    probe = base64.b64encode(vault.seal("", "")).decode()
    server_state.put(connection, _STATE, {"fingerprint": fingerprint, "probe": probe})
    return not stored
