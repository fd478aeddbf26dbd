"""Takes uploaded documents to the point where they can be searched, with tenants in turn."""

import asyncio
import logging
from contextlib import suppress
from functools import partial
from importlib import import_module
from time import monotonic

from cachetools import LRUCache

from flowpen.errors import FlowpenError, Problem, Unavailable
from flowpen_core.chores import every, patiently, stop
from flowpen_core.core import Core
from flowpen_core.ids import TenantId
from flowpen_core.knowledge.base import Base
from flowpen_core.knowledge.intake import Step, Superseded
from flowpen_core.store import usage
from flowpen_core.tenant import Tenant
from flowpen_worker.egress import tenants_guard
from flowpen_worker.executor import Executor
from flowpen_worker.knowledge.parsing import parse
from flowpen_worker.models.access import ModelAccess

logger = logging.getLogger("flowpen.knowledge")

_LOOK_EVERY_S = 0.25
_STEPS_AT_ONCE = 8
_TEXTS_AT_ONCE = 32
_TURN_S = 5.0
"""After embedding for so long, a tenant gives way to any that waits."""
_LAST_COMMIT_S = 3.0
_INTERNAL_ERROR = Problem("internal_error", "the server failed while reading it; its log says why")


class Ingestion:
    def __init__(self, core: Core, executor: Executor, worker_id: str) -> None:
        self._core = core
        self._executor = executor
        self._worker_id = worker_id
        self._steps: dict[TenantId, asyncio.Task[None]] = {}
        self._served_at: LRUCache[TenantId, float] = LRUCache(10_000)
        self._step_ended = asyncio.Event()

    async def keep_going(self) -> None:
        try:
            await every(0, self._start_steps)
        finally:
            await stop(*self._steps.values())

    async def _start_steps(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_LOOK_EVERY_S):
                await self._step_ended.wait()
        self._step_ended.clear()
        if room := _STEPS_AT_ONCE - len(self._steps):
            look = partial(self._core.intake.waiting, self._worker_id, list(self._steps))
            waiting = sorted(await patiently(look), key=lambda each: self._served_at.get(each, 0))
            for tenant_id in waiting[:room]:
                self._steps[tenant_id] = asyncio.create_task(self._serve(tenant_id))

    async def _serve(self, tenant_id: TenantId) -> None:
        try:
            if step := await self._core.intake.claim(tenant_id, self._worker_id):
                await self._take(step)
                self._step_ended.set()
        except Superseded:
            self._step_ended.set()
        except Unavailable as error:
            logger.warning("A document must wait: %s", error)
            await asyncio.sleep(_TURN_S)
        except Exception:
            logger.exception("The state of a document could not be stored")
            await asyncio.sleep(_TURN_S)
        finally:
            self._served_at[tenant_id] = monotonic()
            del self._steps[tenant_id]

    async def _take(self, step: Step) -> None:
        intake = self._core.intake
        try:
            await self._advance(step)
        except (asyncio.CancelledError, Unavailable) as error:
            # Another worker may do better. Only a claim that is lost counts against the document.
            with suppress(FlowpenError, TimeoutError):
                is_lost = isinstance(error, Unavailable) and error.problem.code == "sandbox_lost"
                await asyncio.wait_for(intake.release(step, is_lost=is_lost), _LAST_COMMIT_S)
            raise
        except FlowpenError as error:
            await intake.fail(step, error.problem)
        except Exception:
            logger.exception("Document %s failed inside the worker", step.document_id)
            await intake.fail(step, _INTERNAL_ERROR)

    async def _advance(self, step: Step) -> None:
        intake = self._core.intake
        tenant = await self._core.tenants.at(step.tenant_id, step.tenant_revision)
        if not (base := tenant.knowledge.get(step.base_id)):
            raise Superseded("its knowledge base was deleted")
        if (count := step.chunks) is None:
            count = await self._parse(tenant, base, step)
        if not base.has_vectors or await self._embed_for_a_turn(tenant, base, step) == count:
            await intake.publish(step, count)
        else:
            await intake.release(step)

    async def _parse(self, tenant: Tenant, base: Base, step: Step) -> int:
        intake = self._core.intake
        await intake.clear(step)
        try:
            count = await parse(self._core, self._executor, tenant, base, step)
            await intake.parsed(step, count)
        except FlowpenError:
            await intake.clear(step)
            raise
        return count

    async def _embed_for_a_turn(self, tenant: Tenant, base: Base, step: Step) -> int:
        """Returns how many chunks have their vectors."""
        await asyncio.to_thread(import_module, "flowpen_worker.knowledge.embedding")  # And numpy.
        from flowpen_worker.knowledge.embedding import embed

        core, done, deadline = self._core, step.embedded, monotonic() + _TURN_S
        guard = tenants_guard(tenant, core.settings.allowed_hosts)
        models = ModelAccess(self._executor.models, tenant, guard)
        try:
            while rows := await core.intake.texts(step, done, _TEXTS_AT_ONCE):
                texts = [row.text for row in rows]
                vectors = await embed(core.settings, models, base.embedding, texts, "document")
                packed = {row.id: each.tobytes() for row, each in zip(rows, vectors, strict=True)}
                await core.intake.add_vectors(step, tenant, packed)
                done += len(rows)
                if monotonic() > deadline:
                    break
        finally:
            if models.usage.total_tokens:
                await core.db.write(
                    partial(usage.add_tokens, tenant_id=tenant.id, used=models.usage)
                )
        return done
