"""A base's index on SQLite: FTS5 for its terms, and its vectors in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any, TypeVar

import msgspec
import numpy as np
from cachetools import LRUCache
from sqlalchemy import Connection, select

from flowpen_core.db.tables import chunk_vectors, chunks, editions
from flowpen_core.knowledge.base import Embedding
from flowpen_core.knowledge.editions import IS_READY
from flowpen_core.knowledge.ranking import Floats, Ids, State, locate
from flowpen_core.knowledge.vector_set import Quantised, VectorSet

T = TypeVar("T")

_POSTINGS = "SELECT group_concat(rowid) FROM chunk_terms WHERE chunk_terms MATCH ?"
# Every search runs these, and through SQLAlchemy they would be a third of its time.
_STATE = "SELECT revision, dimensions, embedding FROM knowledge_bases WHERE id = ?"
_CHUNKS = """
    SELECT chunks.id, text, place, position, edition_id, name, document_id, fields
    FROM json_each(?) AS wanted CROSS JOIN chunks CROSS JOIN editions
    WHERE chunks.id = wanted.value AND editions.id = edition_id
"""

_COMMON = 100
"""A token that so many chunks have is slow to read, and likely to be asked for again."""
_POSTINGS_A_CHUNK = 16
_EDITIONS_AT_ONCE = 500
_ROWS_AT_ONCE = 2048
_BYTES_AN_EDITION = 200


@dataclass
class _Held:
    """What is kept of a base at one revision. Threads share it."""

    revision: int
    editions: frozenset[str]
    ids: Ids
    vectors: VectorSet | None

    def __post_init__(self) -> None:
        self.lock = Lock()
        self.postings = LRUCache[str, Ids](_POSTINGS_A_CHUNK * len(self.ids), len)

    @property
    def nbytes(self) -> int:
        vectors = self.vectors.nbytes if self.vectors else 0
        ids = (1 + _POSTINGS_A_CHUNK) * self.ids.nbytes
        return _BYTES_AN_EDITION * (1 + len(self.editions)) + ids + vectors


class SqliteIndex:
    def __init__(self, connection: Connection, held: _Held) -> None:
        self._connection = connection
        self._held = held
        self._ids = held.ids
        self._vectors = held.vectors

    def __len__(self) -> int:
        return len(self._ids)

    def postings(self, tokens: list[str]) -> list[Ids]:
        return list(map(self._postings_of, tokens))

    def chunks(self, ids: list[int]) -> Sequence[Any]:
        return _rows(self._connection, _CHUNKS, str(ids))

    def nearest(self, vector: Floats, count: int) -> tuple[Ids, Floats]:
        assert self._vectors
        rows, cosines = self._vectors.nearest(vector, count)
        return self._ids[rows], cosines

    def cosines(self, vector: Floats, ids: Ids) -> Floats:
        assert self._vectors
        return self._vectors.cosines(vector, np.searchsorted(self._ids, ids))

    def compute(self, work: Callable[[], T]) -> T:
        return work()  # All of this runs in a thread.

    def _postings_of(self, token: str) -> Ids:
        with self._held.lock:
            if (ids := self._held.postings.get(token)) is not None:
                return ids
        ((listed,),) = _rows(self._connection, _POSTINGS, f'"{token}"')  # No token has a quote.
        if not listed:
            return np.empty(0, np.int64)
        ids = np.fromstring(listed, np.int64, sep=",")
        if len(ids := ids[locate(self._ids, ids)[1]]) >= _COMMON:
            with self._held.lock:
                self._held.postings[token] = ids
        return ids


class SqliteIndexes:
    """Each search names the revision that its own snapshot shows, so none is stale."""

    def __init__(self, most_bytes: int) -> None:
        self._lock = Lock()
        # A base that is larger than the whole cache is kept alone.
        self._cache = LRUCache[str, _Held](most_bytes, lambda held: min(held.nbytes, most_bytes))

    def state(self, connection: Connection, base_id: str) -> State | None:
        for revision, dimensions, embedding in _rows(connection, _STATE, base_id):
            return State(revision, dimensions, msgspec.json.decode(embedding, type=Embedding))
        return None

    def open(self, connection: Connection, base_id: str, state: State) -> SqliteIndex:
        with self._lock:
            held = self._cache.get(base_id)
        if held is None or held.revision != state.revision:
            held = _refreshed(connection, base_id, state, held)
            with self._lock:
                self._cache[base_id] = held
        return SqliteIndex(connection, held)


def _rows(connection: Connection, statement: str, value: str) -> Sequence[Any]:
    cursor = connection.connection.cursor()
    cursor.execute(statement, (value,))
    return cursor.fetchall()


def _refreshed(connection: Connection, base_id: str, base: State, old: _Held | None) -> _Held:
    """Reads the vectors of only those editions that are new."""
    query = select(editions.c.id).filter_by(knowledge_base_id=base_id).where(IS_READY)
    ready = frozenset(connection.scalars(query))
    kept = query.with_only_columns(chunks.c.id, editions.c.id).join(chunks).order_by(chunks.c.id)
    rows = connection.execute(kept).all()
    ids = np.array([row[0] for row in rows], np.int64)
    if not (rows and base.dimensions):
        return _Held(base.revision, ready, ids, None)
    vectors = Quantised(
        np.empty((len(ids), base.dimensions), np.int8), np.empty(len(ids), np.float32)
    )

    def put(chunk_ids: Ids, some: Quantised) -> None:
        places = np.searchsorted(ids, chunk_ids)
        vectors.codes[places], vectors.scales[places] = some

    known = old.editions & ready if old else frozenset()
    if old and old.vectors and known:
        # By edition, since SQLite gives the ids of deleted chunks to new ones.
        staying = ids[np.array([row[1] in known for row in rows])]
        put(staying, old.vectors.vectors.take(np.searchsorted(old.ids, staying)))
    new = sorted(ready - known)
    for at in range(0, len(new), _EDITIONS_AT_ONCE):
        these = chunk_vectors.c.edition_id.in_(new[at : at + _EDITIONS_AT_ONCE])
        stored = connection.execute(select(*chunk_vectors.c["id", "vector"]).where(these))
        for some in stored.partitions(_ROWS_AT_ONCE):
            floats = np.frombuffer(b"".join(row[1] for row in some), np.float32)
            put(np.array([row[0] for row in some]), Quantised.of(floats.reshape(len(some), -1)))
    return _Held(base.revision, ready, ids, VectorSet(vectors))
