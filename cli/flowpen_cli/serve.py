"""`flowpen serve`: the API and a worker in one process."""

import asyncio
import gc
import logging
import os
import signal
import socket
from argparse import Namespace
from pathlib import Path

import uvicorn
import uvloop

from flowpen.errors import BadInput, Unavailable
from flowpen_api.app import create_app
from flowpen_cli import output
from flowpen_cli.welcome import welcome
from flowpen_core.core import DEFAULT_TENANT, Core, open_core
from flowpen_core.seeding import seed
from flowpen_core.settings import Settings
from flowpen_core.store.flows import FlowRecord
from flowpen_sandbox.doctor import diagnose
from flowpen_worker.executor import open_executor
from flowpen_worker.worker import Worker

_LAST_ANSWERS_S = 7


class _Server(uvicorn.Server):
    """Drains the worker while connections close, so that callers still hear how their runs end."""

    def __init__(self, core: Core, worker: Worker) -> None:
        config = uvicorn.Config(
            create_app(core),
            http="httptools",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            # Longer than proxies keep a connection, so that they are the ones to close it.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=int(core.settings.drain_s) + _LAST_ANSWERS_S,
        )
        super().__init__(config)
        self._core = core
        self._worker = worker

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.gather(self._drain(), super().shutdown(sockets))

    async def _drain(self) -> None:
        await self._worker.drain()
        self._core.events.close_all()


def main(options: Namespace) -> int:
    settings = Settings.from_environment(os.environ)
    folder = Path(options.folder) if options.folder else None
    if folder and not folder.is_dir():
        raise BadInput(f"{folder} is not a folder", code="invalid_usage")
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    with _listen(options.host, options.port) as listener:
        uvloop.run(_serve(settings, listener, folder))
    return 0


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise Unavailable(f"cannot listen on {host}:{port}: {cause}; try --port") from None


async def _serve(settings: Settings, listener: socket.socket, folder: Path | None) -> None:
    report = await diagnose(settings.sandbox_options)
    if not report.works:
        raise Unavailable(report.remedy or "no sandbox works here")
    async with open_executor(settings) as executor, open_core(settings) as (core, keys):
        worker = Worker(core, executor)
        server = _Server(core, worker)
        # uvicorn raises the signal again once stopped, which must not cut the clean-up short.
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, server.handle_exit)
        tenant = await core.tenants.get(DEFAULT_TENANT)
        seeding = asyncio.create_task(_seed(core, folder))
        # The operator's components load while the server answers, and the flows wait for them.
        flows = await seeding if core.ready.is_set() else []
        output.write(welcome(listener, settings, keys, tenant, flows))
        gc.freeze()
        async with worker.working():
            await server.serve([listener])
            seeding.cancel()


async def _seed(core: Core, folder: Path | None) -> list[FlowRecord]:
    flows = []
    if folder:
        await core.ready.wait()
        async for path, stored in seed(core, await core.tenants.get(DEFAULT_TENANT), folder):
            if isinstance(stored, FlowRecord):
                flows.append(stored)
            else:
                output.note(f"{path} was not added: {stored}")
    return flows
