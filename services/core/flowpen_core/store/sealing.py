"""Keeps all stored secrets under the key that is in force."""

import base64
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, select, update

from flowpen_core.db.tables import metadata, runs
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
    sealed = [table.c.sealed for table in metadata.tables.values() if "sealed" in table.c]
    for column in *sealed, runs.c.tweaks:
        table = column.table
        # What no tenant owns is sealed to its own row.
        query = select(table.c.id, table.c.get("tenant_id", table.c.id), column).where(
            column.is_not(None)
        )
        for row_id, owner, old in connection.execute(query).all():
            unchanged = update(table).where(table.c.id == row_id, column == old)
            connection.execute(
                unchanged.values({column: vault.seal(owner, vault.open(owner, old))})
            )
    probe = base64.b64encode(vault.seal("", "")).decode()
    server_state.put(connection, _STATE, {"fingerprint": fingerprint, "probe": probe})
    return not stored


def is_set_up(connection: Connection) -> bool:
    return server_state.get(connection, _STATE) is not None


class Private(Struct, frozen=True, omit_defaults=True):
    """The parts of a request that may be secret. They stay in `runs.tweaks` until the run ends."""

    tweaks: dict[str, Any] = {}
    headers: dict[str, str] = {}
    """Those that tool providers are to get."""
    variables: dict[str, str] = {}
    """In place of the tenant's."""

    def __repr__(self) -> str:
        return "Private"


def seal_private(vault: Vault, owner: str, private: Private) -> bytes | None:
    if not (private.tweaks or private.headers or private.variables):
        return None
    return vault.seal(owner, msgspec.json.encode(private).decode())


def open_private(vault: Vault, owner: str, sealed: bytes | None) -> Private:
    return msgspec.json.decode(vault.open(owner, sealed), type=Private) if sealed else Private()
