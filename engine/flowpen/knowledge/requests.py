"""What a run may ask the broker about its tenant's knowledge bases."""

from typing import Annotated

from msgspec import Meta, Struct

from flowpen.llm import ModelChoice, Name

MAX_BASES = 32
MAX_QUERY_LENGTH = 20_000
MAX_TOP_N = 200
MAX_TOP_K = 4096
MAX_CHUNK_LENGTH = 8000
CHUNKS_AT_ONCE = 32

Share = Annotated[float, Meta(ge=0, le=1)]


class Search(Struct, tag="search"):
    """Its result is a list of `Hit`, best first."""

    bases: Annotated[list[Name], Meta(min_length=1, max_length=MAX_BASES)]
    query: Annotated[str, Meta(max_length=MAX_QUERY_LENGTH)]
    threshold: Share
    keyword_weight: Share
    top_n: Annotated[int, Meta(ge=1, le=MAX_TOP_N)]
    top_k: Annotated[int, Meta(ge=1, le=MAX_TOP_K)]
    reranker: ModelChoice | None = None


class Hit(Struct):
    id: str
    text: str
    document: str
    document_id: str
    base: str
    base_id: str
    place: str
    """Such as "page 3", if the document's format has places."""
    position: int
    """Among the document's chunks, from 0."""
    score: float
    keyword_score: float | None
    vector_score: float | None
    rerank_score: float | None = None


class Chunk(Struct):
    text: Annotated[str, Meta(min_length=1, max_length=MAX_CHUNK_LENGTH)]
    place: Name = ""


class AddChunks(Struct, tag="chunks"):
    """The next chunks of the document that is being parsed. No other run is served this."""

    chunks: Annotated[list[Chunk], Meta(min_length=1, max_length=CHUNKS_AT_ONCE)]
