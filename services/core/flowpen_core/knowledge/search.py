"""Searches a tenant's bases, all as they were at one moment."""

from collections.abc import Sequence
from functools import partial

from sqlalchemy import Connection, bindparam, select

from flowpen.errors import RunError
from flowpen.knowledge.requests import Hit
from flowpen_core.db.database import Database
from flowpen_core.db.tables import chunks, editions, knowledge_bases
from flowpen_core.ids import TenantId
from flowpen_core.knowledge.base import Base, Embedding
from flowpen_core.knowledge.intake import other_dimensions
from flowpen_core.knowledge.postgres_index import PostgresIndex
from flowpen_core.knowledge.ranking import Index, Query, Scored, rank
from flowpen_core.knowledge.sqlite_index import SqliteIndexes
from flowpen_core.knowledge.terms import tokens_of_query
from flowpen_core.turns import Turns

_STATE = select(*knowledge_bases.c["id", "revision", "dimensions", "embedding"]).where(
    knowledge_bases.c.id == bindparam("base")
)
_CHUNKS = (
    select(*chunks.c["id", "text", "place", "position"], *editions.c["id", "name", "document_id"])
    .join(editions)
    .where(chunks.c.id.in_(bindparam("ids", expanding=True)))
)


class Searcher:
    def __init__(self, db: Database, cache_mb: int) -> None:
        self._db = db
        self._in_memory = SqliteIndexes(cache_mb * 2**20)
        self._turns = Turns(at_once=2)

    async def search(self, tenant_id: TenantId, bases: Sequence[Base], query: Query) -> list[Hit]:
        """Best first."""
        read = partial(self._search, bases=bases, query=query)
        return await self._turns.take(tenant_id, partial(self._db.read_snapshot, read))

    def _search(self, connection: Connection, bases: Sequence[Base], query: Query) -> list[Hit]:
        found = [(each, base) for base in bases for each in self._rank(connection, base, query)]
        found = sorted(found, key=lambda pair: (-pair[0].score, pair[0].chunk_id))[: query.top_n]
        ids = [each.chunk_id for each, _ in found]
        rows = {row[0]: row[1:] for row in connection.execute(_CHUNKS, {"ids": ids})}
        return [_hit(each, base, *rows[each.chunk_id]) for each, base in found]

    def _rank(self, connection: Connection, base: Base, query: Query) -> list[Scored]:
        state = connection.execute(_STATE, {"base": base.id}).first()
        if not state or Embedding(**state.embedding) != base.embedding:
            message = f"the knowledge base '{base.name}' was deleted or changed during the run"
            raise RunError(message, code="missing_knowledge")
        index: Index
        if connection.dialect.name == "sqlite":
            index = self._in_memory.open(connection, state)
        else:
            index = PostgresIndex(connection, state)
        if not len(index):
            return []
        if query.vector is not None and len(query.vector) != state.dimensions:
            raise other_dimensions(state.dimensions, len(query.vector))
        if query.vector is not None and not query.keyword_weight:
            return rank(index, query, [])
        return rank(index, query, index.compute(partial(tokens_of_query, base, query.text)))


def _hit(
    scored: Scored,
    base: Base,
    text: str,
    place: str,
    position: int,
    edition_id: str,
    name: str,
    document_id: str,
) -> Hit:
    return Hit(
        id=f"{edition_id}:{position}",
        text=text,
        document=name,
        document_id=document_id,
        base=base.name,
        base_id=base.id,
        place=place,
        position=position,
        score=scored.score,
        keyword_score=scored.keyword_score,
        vector_score=scored.vector_score,
    )
