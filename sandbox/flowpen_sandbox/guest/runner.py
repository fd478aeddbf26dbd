"""The life of one fork: it shuts itself in, waits for a job, runs it and, as a rule, exits."""

import _socket
import gc
import os
import resource
import signal
import sys
import threading
from typing import NoReturn

from flowpen.host import Job, Outcome
from flowpen.scheduler import execute
from flowpen_sandbox.guest import (
    SCRATCH_DESCRIPTOR,
    kernel,
    landlock,
    network,
    printing,
    scratch,
    with_lfx,
)
from flowpen_sandbox.guest.activation import activate
from flowpen_sandbox.guest.orders import Fork
from flowpen_sandbox.guest.rehearsal import rehearse
from flowpen_sandbox.guest.wire import Wire
from flowpen_sandbox.messages import Finished, sources_in

# A process that has grown keeps its memory, which would count against the next run.
REUSE_BELOW_KB = 16 * 1024

_RANDOM_MODULES = ("random", "numpy.random")


async def main(
    order: Fork,
    channel: _socket.socket,
    token: str,
    folder: int,
    ruleset: int | None,
    wire: Wire,
) -> NoReturn:
    _shut_in(folder, ruleset)
    network.sign_in(token)
    for name in _RANDOM_MODULES:
        if module := sys.modules.get(name):
            module.seed()
    gc.enable()
    wire.attach(channel)
    printing.send_to(wire)
    await _serve(order, token, wire)


def _shut_in(folder: int, ruleset: int | None) -> None:
    os.setpgid(0, 0)
    kernel.prctl(kernel.SET_CHILD_SUBREAPER, 1)
    os.dup2(1, 2)  # The worker reads the parent's standard error.
    os.dup2(folder, SCRATCH_DESCRIPTOR)
    os.fchdir(folder)
    os.close(folder)
    if ruleset is not None:
        landlock.restrict(ruleset)
        # Landlock keeps other runs out, so the parent may be let in to measure shared pages.
        kernel.prctl(kernel.SET_DUMPABLE, 1)


def shut_in_program(path: str) -> None:
    """See `flowpen.processes.shut_in`."""
    folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    os.dup2(folder, SCRATCH_DESCRIPTOR)
    if landlock.IN_FORCE:
        landlock.restrict(landlock.ruleset_for(folder))


async def _serve(order: Fork, token: str, wire: Wire) -> NoReturn:
    # With lfx a rehearsal costs as much as a run, and a busy tenant's runs would wait for it.
    if order.rehearse and not wire.limits.lfx and not wire.has_job():
        await rehearse(with_code=order.with_code)
    inherited_kb = _peak_kb()
    while await _run(_receive_job(wire), token, wire, inherited_kb):
        pass
    while _has_children():
        signal.pause()  # They stay this run's until the parent has counted them.
    os._exit(0)


def _receive_job(wire: Wire) -> Job:
    work = wire.receive_work()
    if work.bytecode:
        from flowpen.compat import loader  # Only for tenants that use Langflow's SDK.

        for source, bytecode in zip(sources_in(work.job), work.bytecode, strict=True):
            loader.precompiled[source] = loader.precompile(source) if bytecode is None else bytecode
        if None in work.bytecode:
            wire.send_bytecode([loader.precompiled[source] for source in sources_in(work.job)])
    return work.job


async def _run(job: Job, token: str, wire: Wire, inherited_kb: int) -> bool:
    """Returns whether this process can take another job."""
    limits, pid = wire.limits, os.getpid()
    if has_code := job.has_code():
        scratch.renew(token, was_guarded=landlock.IN_FORCE)
    if limits.lfx:
        sys.meta_path.insert(0, with_lfx.OurMcpOnDemand(limits.lfx))
    problem = activate(job.packages) if job.packages else None
    outcome = Outcome(error=problem) if problem else await execute(job, wire)
    if os.getpid() != pid:
        os._exit(0)  # Tenant code forked, and this is the copy.
    printing.flush()
    # The parent looks only now and then, and a short run can overrun in between.
    grown_kb = _peak_kb() - inherited_kb
    if grown_kb > limits.memory_mb * 1024:
        outcome = Outcome(error=limits.out_of_memory())
    elif threading.active_count() > limits.max_processes:
        outcome = Outcome(error=limits.out_of_processes())
    is_contained = landlock.IN_FORCE or not has_code
    tidy = is_contained and not _has_children() and _scratch_is_empty()
    is_as_new = tidy and not outcome.error and grown_kb < REUSE_BELOW_KB and wire.all_answered
    stays = is_as_new and not has_code
    wire.finish(Finished(outcome, tidy, stays))
    return stays


def _peak_kb() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _scratch_is_empty() -> bool:
    try:
        return not os.listdir(SCRATCH_DESCRIPTOR)
    except OSError:
        return False
