"""Takes one run through a sandbox. It needs no store, so `flowpen run` uses it too."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from flowpen.errors import Problem, Unavailable
from flowpen.host import Job, Outcome
from flowpen_core.prepared import PreparedFlow
from flowpen_core.run import Result
from flowpen_core.settings import Settings
from flowpen_core.tenant import Tenant
from flowpen_sandbox.backends import choose_backend
from flowpen_sandbox.sandbox import Sandbox
from flowpen_worker.broker import Broker
from flowpen_worker.conversation import Conversation
from flowpen_worker.egress import Guard
from flowpen_worker.models import ModelClient
from flowpen_worker.pool import SandboxPool


class Interrupt:
    """Ends a run from outside, whether or not it has reached its sandbox."""

    def __init__(self) -> None:
        self.cause: Problem | None = None
        self._scope: asyncio.Timeout | None = None

    def __call__(self, cause: Problem) -> None:
        if self.cause is None:
            self.cause = cause
            if self._scope:
                self._scope.reschedule(0)

    @asynccontextmanager
    async def scope(self) -> AsyncIterator[None]:
        """Is left with TimeoutError once this has been called."""
        if self.cause:
            raise TimeoutError
        try:
            async with asyncio.timeout(None) as self._scope:
                yield
        finally:
            self._scope = None


@dataclass
class Assignment:
    """An admitted run, with all that it may reach."""

    tenant: Tenant
    prepared: PreparedFlow
    run_id: str
    flow_id: str
    session_id: str
    inputs: dict[str, Any]
    conversation: Conversation
    emit: Callable[[Struct], None]
    code_guard: Guard
    model_guard: Guard
    interrupt: Interrupt = field(default_factory=Interrupt)
    traceparent: str = ""
    sandbox: Sandbox | None = None
    """The tenant's, if the caller already holds it."""


@dataclass(frozen=True)
class Executor:
    pool: SandboxPool
    models: ModelClient

    async def execute(self, run: Assignment) -> Result:
        variables = run.prepared.variables(run.tenant)
        values = {name: variable.value for name, variable in variables.items()}
        secrets = [
            *run.prepared.secrets,
            *(each.value for each in variables.values() if each.secret),
        ]
        job = Job(
            run.prepared.flow, run.run_id, run.flow_id, run.session_id, run.inputs, values, secrets
        )
        broker = Broker(
            emit=run.emit,
            conversation=run.conversation,
            tenant_id=run.tenant.id,
            providers=run.tenant.providers,
            models=self.models,
            guard=run.model_guard,
            traceparent=run.traceparent,
        )
        limits = run.tenant.quotas.for_sandbox()
        held = nullcontext(run.sandbox) if run.sandbox else self.pool.held(run.tenant.id, limits)
        try:
            async with run.interrupt.scope(), held as sandbox:
                outcome = await sandbox.execute(job, broker, limits, run.code_guard.dial)
        except TimeoutError:
            outcome = Outcome(error=run.interrupt.cause or limits.out_of_time())
        except Unavailable as error:
            outcome = Outcome(error=error.problem)
        return broker.result(outcome)


@asynccontextmanager
async def open_executor(settings: Settings) -> AsyncIterator[Executor]:
    backend = choose_backend(settings.sandbox_options)
    pool = SandboxPool(
        backend, max_sandboxes=settings.max_sandboxes, idle_s=settings.sandbox_idle_s
    )
    async with pool, ModelClient() as models:
        yield Executor(pool, models)
