"""Has a document parsed in its tenant's sandbox, and stores the chunks as they come."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from flowpen.errors import FlowpenError, RunError, Unavailable
from flowpen.files import PIECE_BYTES as ANSWER_BYTES
from flowpen.files import ReadFile
from flowpen.host import ChatMessage, HistoryRequest, Request
from flowpen.knowledge.requests import AddChunks, Chunk
from flowpen.parsers.kinds import kind_of
from flowpen.parsers.sections import Unreadable
from flowpen_core.core import Core
from flowpen_core.errand import Errand, calling
from flowpen_core.knowledge.base import Base
from flowpen_core.knowledge.documents import PIECE_BYTES
from flowpen_core.knowledge.intake import Step
from flowpen_core.knowledge.terms import tokens_of_chunk
from flowpen_core.tenant import Tenant
from flowpen_worker.assignment import Assignment, Stores
from flowpen_worker.conversation import Conversation
from flowpen_worker.egress import Guard
from flowpen_worker.executor import Executor

_MAX_ERROR_LENGTH = 1000
_NOT_ITS_FAULT = (Unavailable.default_code, "sandbox_lost")
_NO_NETWORK = Guard(frozenset(), remedy="A document is read with no network", public_web=False)


async def parse(core: Core, executor: Executor, tenant: Tenant, base: Base, step: Step) -> int:
    """Returns how many chunks there are. It takes none of the tenant's places for runs."""
    arguments = {
        "document": msgspec.to_builtins(step.file),
        "size": base.chunk_size,
        "overlap": base.chunk_overlap,
    }
    libraries = ("semantic_text_splitter", *kind_of(step.file).libraries)
    errand = Errand(calling("flowpen.knowledge.errand:parse", arguments, "result", libraries))
    tenant = replace(tenant, environments={})  # Its own packages have no part in this.
    stores = _OneDocument(core, base, step)
    result = await executor.execute(
        Assignment(
            tenant=tenant,
            prepared=errand.admit(tenant),
            run_id=step.claim_id,
            flow_id="",
            session_id="",
            inputs={},
            conversation=Conversation(_no_history, None),
            emit=lambda event: None,
            code_guard=_NO_NETWORK,
            model_guard=_NO_NETWORK,
            stores=stores,
        )
    )
    if stores.failure:
        raise stores.failure
    if error := result.error:
        kind = Unavailable if error.code in _NOT_ITS_FAULT else RunError
        raise kind(error.message[:_MAX_ERROR_LENGTH], code=error.code[:_MAX_ERROR_LENGTH])
    if not stores.count:
        raise Unreadable("it holds no text")
    return stores.count


@dataclass
class _OneDocument(Stores):
    core: Core
    base: Base
    step: Step
    count: int = 0
    failure: FlowpenError | None = None
    """Kept here, since what comes back through a sandbox cannot be trusted."""
    _in_turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def serve(self, run: Assignment, request: Request) -> Any:
        async with self._in_turn:
            try:
                match request:
                    case ReadFile(_, start):
                        return await self._read(start)
                    case AddChunks(chunks):
                        rows = await asyncio.to_thread(self._rows, chunks)
                        await self.core.intake.add_chunks(self.step, run.tenant, rows)
                        self.count += len(rows)
                        return None
            except FlowpenError as error:
                self.failure = error
                raise
        return await super().serve(run, request)

    async def _read(self, start: int) -> bytes:
        positions = range(start // PIECE_BYTES, (start + ANSWER_BYTES) // PIECE_BYTES)
        pieces = [await self.core.documents.piece(self.step.edition_id, at) for at in positions]
        return b"".join(filter(None, pieces))

    def _rows(self, chunks: list[Chunk]) -> list[dict[str, Any]]:
        return [
            {
                "position": position,
                "place": chunk.place,
                "text": chunk.text,
                "terms": tokens_of_chunk(self.base, chunk.text),
                "key": chunk.key or None,
                "fields": msgspec.json.encode(chunk.fields).decode() if chunk.fields else None,
            }
            for position, chunk in enumerate(chunks, self.count)
        ]


async def _no_history(request: HistoryRequest) -> list[ChatMessage]:
    return []
