"""What a run may ask the broker about its tenant's knowledge bases."""

from typing import Annotated

from msgspec import Meta, Struct, json

from flowpen.llm import ModelChoice, Name

MAX_BASES = 32
MAX_QUERY_LENGTH = 20_000
MAX_TOP_N = 200
MAX_TOP_K = 4096
MAX_CHUNK_LENGTH = 8000
CHUNKS_AT_ONCE = 32
CHUNKS_A_DOCUMENT = 500
KEYS_AT_ONCE = 2000
MAX_FIELDS_BYTES = 16_000

CHUNKS_TYPE = "text/x-flowpen-chunks"
"""Of a document that a run has cut already: one `Chunk` a line, in JSON."""

Share = Annotated[float, Meta(ge=0, le=1)]
Key = Annotated[str, Meta(pattern=r"^[0-9a-f]{0,64}\Z")]
ChunkFields = dict[str, str | int | float | bool]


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
    fields: ChunkFields = {}


class Chunk(Struct, omit_defaults=True):
    text: Annotated[str, Meta(min_length=1, max_length=MAX_CHUNK_LENGTH)]
    place: Name = ""
    key: Key = ""
    """Tells the record that a run made it from."""
    fields: ChunkFields = {}

    def __post_init__(self) -> None:
        if len(json.encode(self.fields)) > MAX_FIELDS_BYTES:
            raise ValueError(f"a record's other fields come to over {MAX_FIELDS_BYTES:,} bytes")


class AddChunks(Struct, tag="chunks"):
    """The next chunks of the document that is being parsed. No other run is served this."""

    chunks: Annotated[list[Chunk], Meta(min_length=1, max_length=CHUNKS_AT_ONCE)]


class KnownKeys(Struct, tag="known_keys"):
    """Its result is those of the keys that a searchable chunk of the base has."""

    base: Name
    keys: Annotated[list[Key], Meta(max_length=KEYS_AT_ONCE)]


class AddDocument(Struct, tag="add_document"):
    """It is answered once a search can find the chunks."""

    base: Name
    source: Name
    chunks: Annotated[list[Chunk], Meta(min_length=1, max_length=CHUNKS_A_DOCUMENT)]
    once: bool = True
    """Whether the same document will do, should another run have sent it."""
