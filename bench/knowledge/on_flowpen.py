"""Stores a corpus as a worker would, and searches it as a worker does for a run."""

import io
import time
from typing import Any

from bench.knowledge.corpus import Corpus
from flowpen.files import File
from flowpen_core.core import Core, open_core
from flowpen_core.knowledge.base import Base
from flowpen_core.knowledge.ranking import Query
from flowpen_core.knowledge.search import Searcher
from flowpen_core.knowledge.terms import tokens_of_chunk
from flowpen_core.settings import Settings
from flowpen_core.store import leases
from flowpen_core.tenant import Caller

_CHUNKS_A_DOCUMENT = 1000


async def measure(
    settings: Settings, corpus: Corpus, top_n: int, rounds: int, weights: list[float]
) -> list[dict[str, Any]]:
    """For each keyword weight, what on_chroma.py prints."""

    async def ask(query: Query) -> tuple[float, list[int]]:
        began = time.perf_counter()
        hits = await searcher.search(caller.tenant.id, [base], query)
        return time.perf_counter() - began, [int(hit.document) + hit.position for hit in hits]

    async with open_core(settings) as (core, _):
        caller = Caller("", "bench", await core.tenants.get("default"), "admin")
        fields = {"name": "bench", "description": "", "chunk_size": 300, "chunk_overlap": 0}
        base = await core.bases.create(caller, fields | {"embedding": {"kind": "local"}})
        for start in range(0, len(corpus.texts), _CHUNKS_A_DOCUMENT):
            await _add_document(core, caller, base, corpus, start)
        searcher, results = Searcher(core.db, settings.knowledge_cache_mb), []
        for weight in weights:
            asked = zip(corpus.questions, corpus.queries, strict=True)
            queries = [Query(text, vector, weight, 1024, top_n) for text, vector in asked]
            found = [(await ask(query))[1] for query in queries]
            began = time.process_time()
            times = [(await ask(query))[0] for _ in range(rounds) for query in queries]
            results.append({"found": found, "times": times, "cpu_s": time.process_time() - began})
    return results


async def _add_document(core: Core, caller: Caller, base: Base, corpus: Corpus, start: int) -> None:
    await leases.beat(core.db, "bench")
    await core.documents.add(caller, base, File(str(start)), io.BytesIO())
    step = await core.intake.claim(caller.tenant.id, "bench")
    texts = corpus.texts[start : start + _CHUNKS_A_DOCUMENT]
    rows = [
        {"position": at, "place": "", "text": text, "terms": tokens_of_chunk(base, text)}
        for at, text in enumerate(texts)
    ]
    await core.intake.add_chunks(step, caller.tenant, rows)
    await core.intake.parsed(step, len(rows))
    stored = await core.intake.texts(step, 0, len(rows))
    vectors = {row.id: corpus.vectors[at].tobytes() for at, row in enumerate(stored, start)}
    await core.intake.add_vectors(step, caller.tenant, vectors)
    await core.intake.publish(step, len(rows))
