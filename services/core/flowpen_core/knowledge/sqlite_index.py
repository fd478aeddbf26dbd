"""A base's index on SQLite: FTS5 for its terms, and its vectors in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache
from sqlalchemy import Connection, select

from flowpen_core.db.tables import chunk_vectors, chunks, editions
from flowpen_core.knowledge.editions import IS_READY
from flowpen_core.knowledge.ranking import Floats, Ids, locate
from flowpen_core.knowledge.vector_set import Quantised, VectorSet

T = TypeVar("T")

_POSTINGS = "SELECT group_concat(rowid) FROM chunk_terms WHERE chunk_terms MATCH ?"
_EDITIONS_AT_ONCE = 500
_ROWS_AT_ONCE = 2048
_BYTES_AN_EDITION = 200


@dataclass(frozen=True)
class _Held:
    """What is kept of a base at one revision. It never changes, so threads can share it."""

    revision: int
    editions: frozenset[str]
    ids: Ids
    vectors: VectorSet | None

    @property
    def nbytes(self) -> int:
        vectors = self.vectors.nbytes if self.vectors else 0
        return _BYTES_AN_EDITION * (1 + len(self.editions)) + self.ids.nbytes + vectors


class SqliteIndex:
    def __init__(self, connection: Connection, held: _Held) -> None:
        self._connection = connection
        self._ids = held.ids
        self._vectors = held.vectors

    def __len__(self) -> int:
        return len(self._ids)

    def postings(self, tokens: list[str]) -> list[Ids]:
        cursor, found = self._connection.connection.cursor(), []
        for token in tokens:  # Each holds letters and digits alone.
            cursor.execute(_POSTINGS, (f'"{token}"',))
            ids = np.fromstring(cursor.fetchall()[0][0] or "", np.int64, sep=",")
            found.append(ids[locate(self._ids, ids)[1]] if len(ids) else ids)
        return found

    def nearest(self, vector: Floats, count: int) -> tuple[Ids, Floats]:
        assert self._vectors
        rows, cosines = self._vectors.nearest(vector, count)
        return self._ids[rows], cosines

    def cosines(self, vector: Floats, ids: Ids) -> Floats:
        assert self._vectors
        return self._vectors.cosines(vector, np.searchsorted(self._ids, ids))

    def compute(self, work: Callable[[], T]) -> T:
        return work()  # All of this runs in a thread.


class SqliteIndexes:
    """Each search names the revision that its own snapshot shows, so none is stale."""

    def __init__(self, most_bytes: int) -> None:
        self._lock = Lock()
        # A base that is larger than the whole cache is kept alone.
        self._cache = LRUCache[str, _Held](most_bytes, lambda held: min(held.nbytes, most_bytes))

    def open(self, connection: Connection, base: Any) -> SqliteIndex:
        with self._lock:
            held = self._cache.get(base.id)
        if held is None or held.revision != base.revision:
            held = _refreshed(connection, base, held)
            with self._lock:
                self._cache[base.id] = held
        return SqliteIndex(connection, held)


def _refreshed(connection: Connection, base: Any, old: _Held | None) -> _Held:
    """Reads the vectors of only those editions that are new."""
    query = select(editions.c.id).filter_by(knowledge_base_id=base.id).where(IS_READY)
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
