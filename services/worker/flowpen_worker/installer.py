"""Builds an environment in a sandbox of its own, which reaches only the package index."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import Any

import msgspec
from msgspec.structs import replace

from flowpen.errors import RunError
from flowpen.events import Log
from flowpen.host import Notice, Request
from flowpen.packages import Contents, KeepPart
from flowpen.tools.grants import ReadContent
from flowpen_core.packages import Environment
from flowpen_core.turns import Turns
from flowpen_sandbox.limits import MB, Limits
from flowpen_worker.assignment import Assignment
from flowpen_worker.fetching import Fetcher
from flowpen_worker.pool import SandboxPool

TIMEOUT_S = 900.0
AT_ONCE = 2
"""In one worker. Each can take two cores and a few gigabytes."""

Keep = Callable[[bytes], Awaitable[None]]


class Installer:
    def __init__(self, pool: SandboxPool, fetcher: Fetcher, index: str) -> None:
        self._pool = pool
        self._fetcher = fetcher
        self._index = index
        self._turns = Turns(at_once=1)
        self._room = asyncio.Semaphore(AT_ONCE)

    async def install(self, run: Assignment, environment_id: str, keep: Keep) -> Environment:
        """`keep` gets the archive piece by piece, and `run.emit` the log."""
        try:
            async with run.interrupt.scope(), self._turns.of(run.tenant.id), self._room:
                return await self._build(run, environment_id, keep)
        except TimeoutError:
            cause = run.interrupt.cause or Limits(TIMEOUT_S).out_of_time()
            raise RunError(cause.message, code=cause.code) from None

    async def _build(self, run: Assignment, environment_id: str, keep: Keep) -> Environment:
        from flowpen_worker.package_index import PackageIndex, default_index

        most_mb, host = run.tenant.quotas.packages_mb, _Host(run, keep)
        limits = _limits_for(most_mb)
        job = replace(run.job(), packages="")
        index = PackageIndex(self._index or await default_index(), self._fetcher)
        async with aclosing(index), self._pool.single_use(run.tenant.id, limits) as sandbox:
            outcome = await sandbox.execute(job, host, limits, index.dial)
        if error := outcome.error:
            if error.code == "disk_limit" or "No space left on device" in error.message:
                raise _too_large(most_mb)
            # The place that it names is the errand's one line, which is not the tenant's.
            said = error.message.partition(" (line 1: from flowpen")[0]
            raise RunError(f"{index.trouble} {said}".strip(), code=error.code)
        try:
            contents = msgspec.convert(outcome.outputs.get("result"), Contents)
        except msgspec.ValidationError as invalid:
            raise RunError(f"the sandbox gave no valid account of it: {invalid}") from None
        if contents.unpacked_bytes > most_mb * MB:
            raise _too_large(most_mb)
        return Environment(environment_id, host.digest.hexdigest(), contents)


class _Host:
    """Serves far less than a broker: build scripts must reach no model, tool or site."""

    def __init__(self, run: Assignment, keep: Keep) -> None:
        self.digest = hashlib.sha256()
        self._run = run
        self._keep = keep
        self._length = 0
        self._turn = asyncio.Lock()

    def notify(self, notice: Notice) -> None:
        if isinstance(notice, Log):
            self._run.emit(notice)

    async def call(self, request: Request, on_part: Callable[[Any], None]) -> Any:
        if isinstance(request, ReadContent):
            return await self._run.stores.serve(self._run, request)
        if not isinstance(request, KeepPart):
            raise RunError("only the package index is open while packages are installed")
        async with self._turn:
            self._length += len(request.content)
            if self._length > (most_mb := self._run.tenant.quotas.packages_mb) * MB:
                raise _too_large(most_mb)
            await self._keep(request.content)
            self.digest.update(request.content)
        return None


def _limits_for(most_mb: int) -> Limits:
    """The disk also holds what is built, and what turns out to be in the sandbox already."""
    return Limits(
        TIMEOUT_S,
        memory_mb=2048,
        max_processes=512,
        output_mb=2 * most_mb + 64,
        disk_mb=most_mb + 512,
        max_files=500_000,
        shared_memory_mb=256,
        packages_mb=1,
    )


def _too_large(most_mb: int) -> RunError:
    message = f"the packages take more than {most_mb:,} MB, which is packages_mb"
    return RunError(f"{message}; the operator can raise it", code="disk_limit")
