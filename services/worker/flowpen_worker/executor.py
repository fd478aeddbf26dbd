"""Takes one run through a sandbox. It needs no store, so `flowpen run` uses it too."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass

from flowpen.errors import RunError, Unavailable
from flowpen.host import Outcome
from flowpen_core.run import Result
from flowpen_core.settings import Settings
from flowpen_sandbox.backends import choose_backend
from flowpen_worker.assignment import Assignment
from flowpen_worker.broker import Broker
from flowpen_worker.fetching import Fetcher
from flowpen_worker.installer import Installer
from flowpen_worker.models.client import ModelClient
from flowpen_worker.pool import SandboxPool


@dataclass(frozen=True)
class Executor:
    pool: SandboxPool
    models: ModelClient
    fetcher: Fetcher
    installer: Installer
    lfx_pool: SandboxPool
    """A tenant's runs on lfx have a second sandbox, so that its others stay light."""

    async def execute(self, run: Assignment) -> Result:
        job, broker = run.job(), Broker(run, self.models, self.fetcher)
        limits, pool = run.limits(), self.lfx_pool if run.lfx else self.pool
        given = None if run.lfx else run.sandbox
        held = nullcontext(given) if given else pool.held(run.tenant.id, limits)
        try:
            async with run.interrupt.scope(), held as sandbox:
                archives = run.archives() if run.tenant.environments or run.lfx else ()
                async with sandbox.environments.loaded(archives) if archives else nullcontext():
                    outcome = await sandbox.execute(job, broker, limits, run.code_guard.dial)
        except TimeoutError:
            outcome = Outcome(error=run.interrupt.cause or limits.out_of_time())
        except (RunError, Unavailable) as error:
            outcome = Outcome(error=error.problem)
        finally:
            self.fetcher.take_leave(run)
        return broker.result(outcome)


@asynccontextmanager
async def open_executor(settings: Settings) -> AsyncIterator[Executor]:
    backend = choose_backend(settings.sandbox_options)
    pool, lfx_pool = (
        SandboxPool(backend, max_sandboxes=most, idle_s=settings.sandbox_idle_s)
        for most in (settings.max_sandboxes, settings.max_lfx_sandboxes)
    )
    async with pool, lfx_pool, ModelClient() as models, Fetcher() as fetcher:
        installer = Installer(pool, fetcher, settings.package_index)
        yield Executor(pool, models, fetcher, installer, lfx_pool)
