"""Carries out an errand that installs packages, and stores all that comes of it."""

from collections import deque
from dataclasses import replace
from itertools import count

from msgspec import Struct

from flowpen.errors import FlowpenError
from flowpen.events import Log
from flowpen_core.chores import doing, every
from flowpen_core.core import Core
from flowpen_core.run import CANCELLED, Result
from flowpen_worker.assignment import Assignment
from flowpen_worker.installer import Installer

LOG_LINES = 300
_LINE_LENGTH = 300
_SAVE_EVERY_S = 0.5


async def install(core: Core, installer: Installer, run: Assignment, row_id: str) -> Result:
    store, tenant, numbers = core.environments, run.tenant, count()
    log: deque[str] = deque(maxlen=LOG_LINES)

    def emit(event: Struct) -> None:
        if isinstance(event, Log):
            log.append(event.message[:_LINE_LENGTH])

    async def save_log() -> None:
        if not await store.note(row_id, log="\n".join(log)):
            run.interrupt(CANCELLED)

    async def keep(part: bytes) -> None:
        await store.add_part(tenant, row_id, next(numbers), part)

    try:
        try:
            async with doing(every(_SAVE_EVERY_S, save_log)):
                built = await installer.install(replace(run, emit=emit), row_id, keep)
        finally:
            await save_log()
        await store.publish(tenant.id, built)
    except FlowpenError as error:
        await store.fail(tenant.id, row_id, error.problem)
        return Result(error=error.problem)
    return Result()
