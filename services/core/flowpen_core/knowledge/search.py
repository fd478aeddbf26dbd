"""Searches a tenant's bases, all as they were at one moment."""

from collections.abc import Sequence
from functools import partial

import msgspec
from sqlalchemy import Connection

from flowpen.errors import RunError
from flowpen.knowledge.requests import Hit
from flowpen_core.db.database import Database
from flowpen_core.ids import TenantId
from flowpen_core.knowledge.base import Base
from flowpen_core.knowledge.intake import other_dimensions
from flowpen_core.knowledge.postgres_index import PostgresIndexes
from flowpen_core.knowledge.ranking import Indexes, Query, Scored, rank
from flowpen_core.knowledge.sqlite_index import SqliteIndexes
from flowpen_core.knowledge.terms import tokens_of_query
from flowpen_core.turns import Turns


class Searcher:
    def __init__(self, db: Database, cache_mb: int) -> None:
        self._db = db
        self._indexes: dict[str, Indexes] = {
            "sqlite": SqliteIndexes(cache_mb * 2**20),
            "postgresql": PostgresIndexes(),
        }
        self._turns = Turns(at_once=2)

    async def search(self, tenant_id: TenantId, bases: Sequence[Base], query: Query) -> list[Hit]:
        """Best first."""

        def read(connection: Connection) -> list[Hit]:
            hits = [hit for base in bases for hit in self._search(connection, base, query)]
            hits.sort(key=lambda hit: (-hit.score, hit.document_id, hit.position))
            return hits[: query.top_n]

        return await self._turns.take(tenant_id, partial(self._db.read_snapshot, read))

    def _search(self, connection: Connection, base: Base, query: Query) -> list[Hit]:
        indexes = self._indexes[connection.dialect.name]
        state = indexes.state(connection, base.id)
        if not state or state.embedding != base.embedding:
            message = f"the knowledge base '{base.name}' was deleted or changed during the run"
            raise RunError(message, code="missing_knowledge")
        if not len(index := indexes.open(connection, base.id, state)):
            return []
        if query.vector is not None and len(query.vector) != state.dimensions:
            raise other_dimensions(state.dimensions, len(query.vector))
        tokens = []
        if query.vector is None or query.keyword_weight:
            tokens = index.compute(partial(tokens_of_query, base, query.text))
        found = {each.chunk_id: each for each in rank(index, query, tokens)}
        return [_hit(found[row[0]], base, *row[1:]) for row in index.chunks(list(found))]


def _hit(
    scored: Scored,
    base: Base,
    text: str,
    place: str,
    position: int,
    edition_id: str,
    name: str,
    document_id: str,
    fields: str | None,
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
        fields=msgspec.json.decode(fields) if fields else {},
    )
