"""Puts pgvector to use once PostgreSQL has it. Until then vectors are kept as `real[]`.

This is tried at every start, and not in a migration, as the operator may install it at any time.
"""

from contextlib import suppress

from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError

from flowpen.errors import Unavailable

_IN_USE = text(
    "SELECT atttypid <> 'real[]'::regtype FROM pg_attribute"
    " WHERE attrelid = 'chunk_vectors'::regclass AND attname = 'vector'"
)
_INSTALLED = text("SELECT count(*) FROM pg_available_extensions WHERE name = 'vector'")
_ADOPT = (
    "CREATE EXTENSION IF NOT EXISTS vector",
    "ALTER TABLE chunk_vectors ALTER vector TYPE vector USING vector::vector",
    # Vectors of up to 2,000 dimensions then stay in their rows, where a scan reads them fastest.
    "ALTER TABLE chunk_vectors ALTER vector SET STORAGE MAIN",
)


def adopt_pgvector(connection: Connection) -> None:
    if not _can_search(connection) and connection.scalar(_INSTALLED):
        # Creating it takes a superuser. `require_vectors` tells whoever needs it.
        with suppress(DBAPIError), connection.begin_nested():
            for statement in _ADOPT:
                connection.execute(text(statement))


def require_vectors(connection: Connection) -> None:
    if not _can_search(connection):
        raise Unavailable(
            "embeddings need PostgreSQL's extension pgvector: the operator can install it, run "
            "CREATE EXTENSION vector in this database as a superuser, then `flowpen db upgrade`",
            code="pgvector_missing",
        )


def _can_search(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite" or bool(connection.scalar(_IN_USE))
