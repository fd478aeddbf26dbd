"""What the worker has done in a tenant's sandbox for each document that is uploaded."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec

from flowpen.component import current_context
from flowpen.files import File, loaded
from flowpen.knowledge.chunking import chunks_of
from flowpen.knowledge.requests import CHUNKS_AT_ONCE, CHUNKS_TYPE, AddChunks, Chunk
from flowpen.parsers import sections_of
from flowpen.parsers.sections import Prose

_NICENESS = 10


async def parse(document: dict[str, Any], size: int, overlap: int) -> None:
    with suppress(OSError):
        os.nice(_NICENESS)  # Runs have someone waiting for them.
    host = current_context.get().host
    file = await loaded(host, msgspec.convert(document, File))
    is_cut = file.media_type == CHUNKS_TYPE
    chunks = _as_given(file) if is_cut else chunks_of(sections_of(file), size, overlap)
    while some := list(islice(chunks, CHUNKS_AT_ONCE)):
        await host.call(AddChunks(some), lambda part: None)


def _as_given(file: File) -> Iterator[Chunk]:
    for chunk in msgspec.json.Decoder(Chunk).decode_lines(file.data or b""):
        if text := Prose(chunk.text).as_text():
            yield msgspec.structs.replace(chunk, text=text)
