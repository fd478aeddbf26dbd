"""Scores one base's chunks for a query. It knows nothing of databases.

A keyword score is the share of the query that a chunk has, with terms weighted as in BM25 by how
rare they are in that base alone. Like a cosine it lies between 0 and 1, so a threshold has meaning.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from flowpen_core.knowledge.base import Embedding
from flowpen_core.knowledge.terms import IMPACTS

T = TypeVar("T")
Ids = NDArray[np.int64]
Floats = NDArray[np.float32]


class State(NamedTuple):
    """Of a base, as a search's snapshot shows it."""

    revision: int
    dimensions: int | None
    embedding: Embedding


class Index(Protocol):
    """The searchable chunks of one base, at one moment."""

    def __len__(self) -> int: ...

    def chunks(self, ids: list[int]) -> Iterable[Sequence[Any]]:
        """Each one's id, text, place, position, edition id, name, document and fields."""

    def postings(self, tokens: list[str]) -> list[Ids]:
        """For each token, the chunks that have it."""

    def nearest(self, vector: Floats, count: int) -> tuple[Ids, Floats]:
        """In any order, with their cosines."""

    def cosines(self, vector: Floats, ids: Ids) -> Floats: ...

    def compute(self, work: Callable[[], T]) -> T:
        """Do work away from the event loop."""


class Indexes(Protocol):
    def state(self, connection: Any, base_id: str) -> State | None: ...

    def open(self, connection: Any, base_id: str, state: State) -> Index: ...


class Query(NamedTuple):
    text: str
    vector: Floats | None
    """Of length one. With None, keywords give the whole score."""
    keyword_weight: float
    top_k: int
    top_n: int


class Scored(NamedTuple):
    chunk_id: int
    score: float
    keyword_score: float | None
    vector_score: float | None


def rank(index: Index, query: Query, tokens: list[str]) -> list[Scored]:
    """The best, in any order."""
    weight, most = query.keyword_weight, min(query.top_n, query.top_k)
    if query.vector is not None and not weight:
        ids, cosines = index.nearest(query.vector, most)
        pairs = zip(ids.tolist(), cosines.clip(0, 1).tolist(), strict=True)
        return [Scored(chunk_id, cosine, None, cosine) for chunk_id, cosine in pairs]
    postings, total = index.postings(tokens), len(index)
    matching, shares = index.compute(lambda: _keyword_scores(postings, total))
    if query.vector is None:
        found = best(shares, most)
        pairs = zip(matching[found].tolist(), shares[found].tolist(), strict=True)
        return [Scored(chunk_id, share, share, None) for chunk_id, share in pairs]
    near, cosines = index.nearest(query.vector, query.top_k)
    others = np.setdiff1d(matching[best(shares, query.top_k)], near, assume_unique=True)
    ids = np.concatenate([near, others])
    cosines = np.concatenate([cosines, index.cosines(query.vector, others)]).clip(0, 1)
    places, is_there = locate(matching, ids)
    keywords = np.zeros(len(ids), np.float32)
    keywords[is_there] = shares[places[is_there]]
    scores = weight * keywords + (1 - weight) * cosines
    found = best(scores, most)
    columns = (column[found].tolist() for column in (ids, scores, keywords, cosines))
    return list(map(Scored._make, zip(*columns, strict=True)))


def best(scores: Floats, count: int) -> NDArray[np.intp]:
    """The places of the highest. Of equal scores, the earlier win."""
    if len(scores) <= count:
        return np.arange(len(scores))
    places = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return places[np.argsort(-scores[places], kind="stable")[:count]]


def locate(ordered: Ids, ids: Ids) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Where each id is, and whether it is there."""
    places = np.searchsorted(ordered, ids).clip(max=len(ordered) - 1)
    return places, ordered[places] == ids if len(ordered) else np.zeros(len(ids), np.bool_)


def _keyword_scores(postings: list[Ids], total: int) -> tuple[Ids, Floats]:
    """The chunks that have any of the terms, in order, and their scores."""
    lengths = np.array([len(each) for each in postings], np.int64)
    if not lengths.any():
        return np.empty(0, np.int64), np.empty(0, np.float32)
    having = lengths.reshape(-1, len(IMPACTS)).sum(axis=1)
    weights = np.log((total + 1) / (having.clip(min=1) + 0.5))
    # A term that the base lacks may be a misspelling, or a pair of characters that is no word.
    weights[having == 0] /= 2
    gains = np.repeat(np.outer(weights / weights.sum(), IMPACTS).ravel(), lengths)
    ids = np.concatenate(postings)
    order = np.argsort(ids, kind="stable")
    starts = np.flatnonzero(np.diff(ids := ids[order], prepend=-1))
    return ids[starts], np.add.reduceat(gains[order], starts).astype(np.float32)
