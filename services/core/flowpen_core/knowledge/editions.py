"""Editions. Each is one upload of a document, with its own bytes, chunks and vectors.

    arriving -> queued <-> parsing, embedding -> ready or failed -> gone

A search sees only those that are ready, so one small transaction shows or hides any amount of
text, and the rows are written and removed a few at a time. A document has at most one edition that
is ready, and one successor that is not. Every transaction locks the tenant's row first.
"""

from datetime import timedelta
from functools import partial

from sqlalchemy import ColumnElement, Connection, Table, select, update

from flowpen_core.db.database import Database
from flowpen_core.db.tables import chunk_vectors, chunks, edition_pieces, editions, knowledge_bases
from flowpen_core.ids import TenantId, now
from flowpen_core.store import space

IS_READY = editions.c.status == "ready"
IS_LISTED = editions.c.status.not_in(["arriving", "gone"])

_GIVEN_UP_AFTER = timedelta(hours=1)
# Each is a few milliseconds of the database's time.
_ROWS_AT_ONCE = {chunk_vectors: 500, chunks: 50, edition_pieces: 4}


def lock_tenant(connection: Connection, tenant_id: TenantId) -> None:
    space.count(connection, tenant_id, 0)


def retire(connection: Connection, which: ColumnElement[bool]) -> int:
    """Hide editions from searches, and take them from any worker. Returns how many there were."""
    hide = update(editions).where(which).values(status="gone", worker_id=None, claim_id=None)
    bases = connection.scalars(hide.returning(editions.c.knowledge_base_id)).all()
    for base_id in set(bases):
        raise_revision(connection, base_id)
    return len(bases)


def raise_revision(connection: Connection, base_id: str) -> None:
    this = update(knowledge_bases).filter_by(id=base_id)
    connection.execute(this.values(revision=knowledge_bases.c.revision + 1))


async def discard(db: Database, tenant_id: TenantId, which: ColumnElement[bool]) -> None:
    """Retire these editions of the tenant, and give their space back."""
    which &= editions.c.tenant_id == tenant_id

    def write(connection: Connection) -> None:
        lock_tenant(connection, tenant_id)
        retire(connection, which)

    await db.write(write)
    await purge(db, which)


async def purge(db: Database, which: ColumnElement[bool]) -> None:
    """Remove those of these editions that are gone."""
    query = select(editions.c.tenant_id, editions.c.id).where(which, editions.c.status == "gone")
    for tenant_id, edition_id in await db.read(lambda each: each.execute(query).all()):
        while await db.write(partial(_purge_some, tenant_id=tenant_id, edition_id=edition_id)):
            pass


async def sweep(db: Database) -> None:
    """Finishes the uploads and deletions whose process died."""
    stalled = (editions.c.status == "arriving") & (editions.c.created_at < now() - _GIVEN_UP_AFTER)
    query = select(editions.c.tenant_id).where(stalled).distinct()
    for tenant_id in await db.read(lambda connection: connection.scalars(query).all()):
        await discard(db, tenant_id, stalled)
    await purge(db, editions.c.status == "gone")


def remove_some(connection: Connection, tenant_id: TenantId, edition_id: str, table: Table) -> int:
    some = select(table.c.id).filter_by(edition_id=edition_id).limit(_ROWS_AT_ONCE[table])
    return space.delete_rows(connection, tenant_id, table, table.c.id.in_(some.correlate(None)))


def _purge_some(connection: Connection, tenant_id: TenantId, edition_id: str) -> bool:
    """Whether more is left."""
    lock_tenant(connection, tenant_id)
    for table, most in _ROWS_AT_ONCE.items():
        if remove_some(connection, tenant_id, edition_id, table) == most:
            return True
    space.delete_rows(connection, tenant_id, editions, editions.c.id == edition_id)
    return False
