"""What the worker has done in a tenant's sandbox for each document that is uploaded."""

import os
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec

from flowpen.component import current_context
from flowpen.files import File, loaded
from flowpen.knowledge.chunking import chunks_of
from flowpen.knowledge.requests import CHUNKS_AT_ONCE, AddChunks
from flowpen.parsers import sections_of

_NICENESS = 10


async def parse(document: dict[str, Any], size: int, overlap: int) -> None:
    with suppress(OSError):
        os.nice(_NICENESS)  # Runs have someone waiting for them.
    host = current_context.get().host
    file = await loaded(host, msgspec.convert(document, File))
    chunks = chunks_of(sections_of(file), size, overlap)
    while some := list(islice(chunks, CHUNKS_AT_ONCE)):
        await host.call(AddChunks(some), lambda part: None)
