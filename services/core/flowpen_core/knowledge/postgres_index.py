"""A base's index on PostgreSQL: GIN for its terms, and pgvector for its vectors.

The scan of vectors is exact. One graph index for all bases would let a tenant's vectors change
what another finds. The worker keeps nothing.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from sqlalchemy import Connection, Result, bindparam, select, text
from sqlalchemy.util import await_

from flowpen_core.db.tables import chunks, editions, knowledge_bases
from flowpen_core.db.vectors import require_vectors
from flowpen_core.knowledge.base import Embedding
from flowpen_core.knowledge.ranking import Floats, Ids, State

T = TypeVar("T")

_READY = "SELECT id FROM editions WHERE knowledge_base_id = :base AND status = 'ready'"
# The planner thinks splitting `terms` cheap, and would do it for each row and token.
_START = text(
    "SELECT sum(chunks), set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)"
    " FROM editions WHERE knowledge_base_id = :base AND status = 'ready'"
)
# As packed numbers, which cost the event loop nothing to read. OFFSET keeps the plan as written.
_POSTINGS = text(f"""
    WITH found AS (
        SELECT token, each.* FROM unnest(CAST(:tokens AS text[])) token, LATERAL (
            SELECT id, edition_id FROM chunks
            WHERE string_to_array(terms, ' ') @> ARRAY[token] OFFSET 0
        ) each
    )
    SELECT token, string_agg(int8send(id), '') FROM found
    WHERE edition_id IN ({_READY}) GROUP BY token
""")
_PRODUCTS = (
    "SELECT id, vector <#> (SELECT CAST(CAST(:vector AS real[]) AS vector)) FROM chunk_vectors"
)
_NEAREST = text(f"{_PRODUCTS} WHERE edition_id IN ({_READY}) ORDER BY 2, 1 LIMIT :count")
_OF_THESE = text(f"{_PRODUCTS} WHERE id = ANY(:ids)")
_CHUNKS = (
    select(*chunks.c["id", "text", "place", "position"], *editions.c["id", "name", "document_id"])
    .add_columns(chunks.c.fields)
    .join(editions)
    .where(chunks.c.id.in_(bindparam("ids", expanding=True)))
)


class PostgresIndex:
    def __init__(self, connection: Connection, base_id: str) -> None:
        self._connection = connection
        self._base_id = base_id
        self._count: int = self._ask(_START).scalar() or 0

    def __len__(self) -> int:
        return self._count

    def postings(self, tokens: list[str]) -> list[Ids]:
        found = {row[0]: row[1] for row in self._ask(_POSTINGS, tokens=tokens)}
        return [np.frombuffer(found.get(token, b""), ">i8").astype(np.int64) for token in tokens]

    def chunks(self, ids: list[int]) -> Sequence[Any]:
        return self._ask(_CHUNKS, ids=ids).all()

    def nearest(self, vector: Floats, count: int) -> tuple[Ids, Floats]:
        require_vectors(self._connection)
        rows = self._ask(_NEAREST, vector=vector.tolist(), count=count).all()
        ids = np.array([row[0] for row in rows], np.int64)
        return ids, np.array([-row[1] for row in rows], np.float32)

    def cosines(self, vector: Floats, ids: Ids) -> Floats:
        rows = self._ask(_OF_THESE, vector=vector.tolist(), ids=ids.tolist())
        found = {row[0]: -row[1] for row in rows}
        return np.array([found[each] for each in ids.tolist()], np.float32)

    def compute(self, work: Callable[[], T]) -> T:
        return await_(asyncio.to_thread(work))  # All else here runs on the event loop.

    def _ask(self, statement: Any, **values: Any) -> Result[*tuple[Any, ...]]:
        return self._connection.execute(statement, {"base": self._base_id, **values})


class PostgresIndexes:
    def state(self, connection: Connection, base_id: str) -> State | None:
        row = connection.execute(select(knowledge_bases).filter_by(id=base_id)).first()
        return State(row.revision, row.dimensions, Embedding(**row.embedding)) if row else None

    def open(self, connection: Connection, base_id: str, state: State) -> PostgresIndex:
        return PostgresIndex(connection, base_id)
