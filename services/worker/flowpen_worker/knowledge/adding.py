"""Serves a run that adds to a knowledge base.

Its chunks are stored as an upload, so they meet the same quotas, limits and turns as any document.
"""

import asyncio
import hashlib
import io
import re

import msgspec

from flowpen.errors import RunError
from flowpen.files import File
from flowpen.knowledge.requests import CHUNKS_TYPE, AddDocument, KnownKeys
from flowpen_core.knowledge.base import Base
from flowpen_core.knowledge.documents import Document, Documents
from flowpen_core.turns import Turns
from flowpen_worker.assignment import Assignment

_LOOK_EVERY_S = 0.1
# A tenant has one document under way at a time, so more would only wait with their bytes held.
_TURNS = Turns(at_once=4)


async def known_keys(documents: Documents, run: Assignment, request: KnownKeys) -> list[str]:
    return await documents.known_keys(_writable(run, request.base), request.keys)


async def add(documents: Documents, run: Assignment, request: AddDocument) -> None:
    """Returns when a search can find the chunks. Should the run end first, they still get there."""
    base = _writable(run, request.base)
    async with _TURNS.of(run.tenant.id):
        document = await asyncio.shield(_stored(documents, run, base, request))
        while document.status not in ("ready", "failed"):
            await asyncio.sleep(_LOOK_EVERY_S)
            document = await documents.get(base, document.id)
    if error := document.error:
        await documents.delete(run.as_caller(), document)
        raise RunError(f"cannot add to '{base.name}': {error.message}", code=error.code)


async def _stored(
    documents: Documents, run: Assignment, base: Base, request: AddDocument
) -> Document:
    content = msgspec.json.Encoder().encode_lines(request.chunks)
    source = re.sub(r"[^\w. -]", "_", request.source.rpartition("/")[2])[:200]
    name = f"{source}.{hashlib.sha256(content).hexdigest()[:24]}.jsonl"
    same = await documents.named(base, name) if request.once else None
    if same and same.status != "failed":
        return same
    return await documents.add(run.as_caller(), base, File(name, CHUNKS_TYPE), io.BytesIO(content))


def _writable(run: Assignment, name: str) -> Base:
    needs = (need for need in run.prepared.needs if need.kind == "knowledge" and need.writes)
    if any(need.name == name for need in needs) and (base := run.tenant.knowledge_base(name)):
        return base
    raise RunError(f"the flow has no node that adds to '{name}'", code="missing_knowledge")
