"""Serves a run's search: embeds the query, has the bases searched, and reranks."""

import math
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from flowpen.errors import RunError
from flowpen.knowledge.requests import Hit, Search
from flowpen.llm import Rerank
from flowpen_core.core import Core
from flowpen_core.knowledge.base import Base, clash
from flowpen_core.knowledge.ranking import Query
from flowpen_core.knowledge.search import Searcher
from flowpen_worker.assignment import Assignment
from flowpen_worker.knowledge.embedding import embed
from flowpen_worker.models.access import ModelAccess

# Providers charge by the document, and take 100 at a flat price.
_RERANKED = 64

_SEARCHERS: WeakKeyDictionary[Core, Searcher] = WeakKeyDictionary()


async def retrieve(core: Core, run: Assignment, models: ModelAccess, request: Search) -> list[Hit]:
    bases, vector = _granted(run, request.bases), None
    if bases[0].has_vectors and request.keyword_weight < 1:
        (vector,) = await embed(core.settings, models, bases[0].embedding, [request.query], "query")
    wanted = max(request.top_n, _RERANKED) if request.reranker else request.top_n
    query = Query(request.query, vector, request.keyword_weight, request.top_k, wanted)
    if core not in _SEARCHERS:
        _SEARCHERS[core] = Searcher(core.db, core.settings.knowledge_cache_mb)
    hits = await _SEARCHERS[core].search(run.tenant.id, bases, query)
    if request.reranker and hits:
        texts = [hit.text for hit in hits]
        scores = await models.rerank(Rerank(request.reranker, request.query, texts))
        hits = _reranked(hits, scores, request.keyword_weight)
    return [hit for hit in hits if hit.score >= request.threshold][: request.top_n]


def _granted(run: Assignment, names: list[str]) -> list[Base]:
    named, bases = run.prepared.knowledge(run.tenant), {}
    for name in names:
        if name not in named:
            message = f"the flow does not name the knowledge base '{name}'"
            raise RunError(message, code="missing_knowledge")
        bases[named[name].id] = named[name]
    if why := clash(found := list(bases.values())):
        raise RunError(why, code="mixed_embeddings")
    return found


def _reranked(hits: list[Hit], scores: list[float], keyword_weight: float) -> list[Hit]:
    """The reranker's score takes the place of the cosine."""
    if not all(0 <= score <= 1 for score in scores):  # Some servers give logits.
        scores = [(1 + math.tanh(score / 2)) / 2 for score in scores]
    rescored = [
        replace(
            hit,
            score=keyword_weight * (hit.keyword_score or 0) + (1 - keyword_weight) * score,
            rerank_score=score,
        )
        for hit, score in zip(hits, scores, strict=True)
    ]
    return sorted(rescored, key=lambda hit: -hit.score)
