"""The documents of knowledge bases, as their tenant meets them.

Their bytes are kept in the database, so that a base needs no file store.
"""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import IO, Any

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, Row, func, insert, select, update

from flowpen.errors import BadInput, Conflict, NotFound, Problem, TooLarge, Unavailable
from flowpen.files import File
from flowpen.parsers.kinds import kind_of
from flowpen.parsers.sections import Unreadable
from flowpen_core.db.database import Database
from flowpen_core.db.tables import chunks, edition_pieces, editions, knowledge_bases
from flowpen_core.ids import new_id
from flowpen_core.knowledge.base import Base
from flowpen_core.knowledge.editions import IS_LISTED, IS_READY, discard, lock_tenant, purge, retire
from flowpen_core.store import space
from flowpen_core.store.changes import Change, as_dict
from flowpen_core.tenant import Caller

MAX_DOCUMENT_BYTES = 50 * 2**20
MAX_DOCUMENTS = 100_000
PIECE_BYTES = 2**20

_WAITING = {"status": "queued", "error": None, "losses": 0}


class Document(Struct):
    """It tells of the newest edition."""

    id: str
    edition_id: str
    name: str
    length: int
    status: str
    error: Problem | None
    chunks: int | None
    embedded: int
    searchable: bool
    """Whether this edition is, or else the one before it."""
    uploaded_at: datetime


class Documents:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def add(
        self, caller: Caller, base: Base, file: File, content: IO[bytes], replacing: str = ""
    ) -> Document:
        _check(file, length := content.seek(0, os.SEEK_END))
        content.seek(0)
        edition_id = new_id()
        row = {"id": edition_id, "document_id": replacing or edition_id, "length": length}
        row |= {"knowledge_base_id": base.id, "name": file.name, "media_type": file.media_type}
        await self._db.write(partial(_reserve, caller=caller, row=row))
        try:
            for position in range(-(-length // PIECE_BYTES)):
                piece = await asyncio.to_thread(content.read, PIECE_BYTES)
                await self._db.write(partial(_add_piece, caller, edition_id, position, piece))
            document = await self._db.write(partial(_queue, caller=caller, row=row))
        except Exception:
            with suppress(Unavailable):  # Then it is left for the sweep.
                arriving = (editions.c.id == edition_id) & (editions.c.status == "arriving")
                await discard(self._db, caller.tenant.id, arriving)
            raise
        await purge(self._db, editions.c.document_id == document.id)
        return document

    async def page(self, base: Base, after: str, limit: int, status: str = "") -> list[Document]:
        """In the order that they were first uploaded."""
        ids = select(editions.c.document_id).filter_by(knowledge_base_id=base.id)
        ids = ids.where(IS_LISTED, editions.c.document_id > after)
        ids = ids.filter_by(status=status) if status else ids
        ids = ids.distinct().order_by(editions.c.document_id).limit(limit).correlate(None)
        return await self._db.read(partial(_documents, which=editions.c.document_id.in_(ids)))

    async def get(self, base: Base, document_id: str) -> Document:
        return await self._db.read(partial(_document, base_id=base.id, document_id=document_id))

    async def named(self, base: Base, name: str) -> Document | None:
        this = (editions.c.knowledge_base_id == base.id) & (editions.c.name == name)
        return next(reversed(await self._db.read(partial(_documents, which=this))), None)

    async def known_keys(self, base: Base, keys: list[str]) -> list[str]:
        query = select(chunks.c.key).join(editions).where(chunks.c.key.in_(keys), IS_READY)
        query = query.where(editions.c.knowledge_base_id == base.id).distinct()
        return await self._db.read(lambda connection: list(connection.scalars(query)))

    async def piece(self, edition_id: str, position: int) -> bytes | None:
        query = select(edition_pieces.c.content).filter_by(edition_id=edition_id, position=position)
        content: bytes | None = await self._db.read(lambda connection: connection.scalar(query))
        return content

    async def content(self, edition_id: str, length: int) -> AsyncIterator[bytes]:
        for position in range(-(-length // PIECE_BYTES)):
            if (piece := await self.piece(edition_id, position)) is None:
                raise NotFound("the document was deleted or replaced meanwhile")
            yield piece

    async def chunks(self, document: Document, start: int, limit: int) -> list[dict[str, Any]]:
        """Those that a search can find."""
        query = select(*chunks.c["position", "place", "text"]).join(editions)
        query = query.where(editions.c.document_id == document.id, IS_READY)
        query = query.where(chunks.c.position >= start).order_by(chunks.c.position).limit(limit)
        return await self._db.read(lambda each: list(map(as_dict, each.execute(query))))

    async def retry(self, caller: Caller, base: Base, document: Document) -> Document:
        def write(connection: Connection) -> Document:
            lock_tenant(connection, caller.tenant.id)
            failed = update(editions).filter_by(id=document.edition_id, status="failed")
            if not connection.execute(failed.values(_WAITING)).rowcount:
                raise Conflict("only a document that has failed can be tried again")
            return _document(connection, base.id, document.id)

        return await self._db.write(write)

    async def delete(self, caller: Caller, document: Document) -> None:
        def write(connection: Connection) -> None:
            lock_tenant(connection, caller.tenant.id)
            if retire(connection, its_own):
                change = Change(connection, caller, caller.tenant.id)
                change.audit("document.deleted", id=document.id, name=document.name)

        its_own = editions.c.document_id == document.id
        await self._db.write(write)
        await purge(self._db, its_own)


def _check(file: File, length: int) -> None:
    if length > MAX_DOCUMENT_BYTES:
        raise TooLarge(f"a document can have at most {MAX_DOCUMENT_BYTES // 2**20} MiB")
    try:
        kind_of(file)
    except Unreadable as error:
        raise BadInput(str(error), code=error.problem.code) from None


def _reserve(connection: Connection, caller: Caller, row: dict[str, Any]) -> None:
    size = space.require(connection, caller.tenant, len(row["name"].encode()))
    if not space.has_room(connection, caller.tenant, row["length"]):
        raise space.exhausted(caller.tenant)
    change = Change(connection, caller, caller.tenant.id)
    change.row(knowledge_bases, row["knowledge_base_id"])
    if row["document_id"] == row["id"]:
        held = select(func.count()).where(editions.c.knowledge_base_id == row["knowledge_base_id"])
        if connection.execute(held).scalar_one() >= MAX_DOCUMENTS:
            raise TooLarge(f"a knowledge base can have at most {MAX_DOCUMENTS:,} documents")
    change.insert(editions, **row, status="arriving", error=None, embedded=0, losses=0, size=size)


def _add_piece(
    caller: Caller, edition_id: str, position: int, content: bytes, connection: Connection
) -> None:
    size = space.require(connection, caller.tenant, len(content))
    _require_arriving(connection, edition_id)
    piece = {"edition_id": edition_id, "position": position, "size": size, "content": content}
    connection.execute(insert(edition_pieces), piece)


def _queue(connection: Connection, caller: Caller, row: dict[str, Any]) -> Document:
    lock_tenant(connection, caller.tenant.id)
    _require_arriving(connection, row["id"])
    base_id, document_id = row["knowledge_base_id"], row["document_id"]
    if is_successor := document_id != row["id"]:
        _document(connection, base_id, document_id)
        retire(connection, (editions.c.document_id == document_id) & IS_LISTED & ~IS_READY)
    connection.execute(update(editions).filter_by(id=row["id"]).values(_WAITING))
    action = "document.replaced" if is_successor else "document.uploaded"
    Change(connection, caller, caller.tenant.id).audit(action, id=document_id, name=row["name"])
    return _document(connection, base_id, document_id)


def _require_arriving(connection: Connection, edition_id: str) -> None:
    if connection.scalar(select(editions.c.status).filter_by(id=edition_id)) != "arriving":
        raise NotFound("the document was deleted while it was being stored")


def _document(connection: Connection, base_id: str, document_id: str) -> Document:
    this = (editions.c.knowledge_base_id == base_id) & (editions.c.document_id == document_id)
    if found := _documents(connection, this):
        return found[0]
    raise NotFound(f"there is no document '{document_id}'")


def _documents(connection: Connection, which: ColumnElement[bool]) -> list[Document]:
    query = select(editions).where(which, IS_LISTED)
    documents: dict[str, Document] = {}
    for row in connection.execute(query.order_by(editions.c.document_id, IS_READY.desc())):
        documents[row.document_id] = _shown(row, follows_ready=row.document_id in documents)
    return list(documents.values())


def _shown(row: Row[Any], *, follows_ready: bool) -> Document:
    names = {"id": row.document_id, "edition_id": row.id, "uploaded_at": row.created_at}
    searchable = follows_ready or row.status == "ready"
    return msgspec.convert(as_dict(row) | names | {"searchable": searchable}, Document)
