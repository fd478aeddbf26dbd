"""PID 1: forks runs, holds them to their limits, and clears them away.

Each run adopts its own orphans while it lives. So any child that the parent did not fork is left
from a run that has ended, and is killed.
"""

import _socket
import gc
import os
import select
import signal
import socket
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from time import monotonic, sleep
from typing import NoReturn

import msgspec

from flowpen.errors import Problem
from flowpen_sandbox.guest import census, kernel, landlock, rehearsal, runner, scratch, with_lfx
from flowpen_sandbox.guest.orders import MAX_PACKET, ORDERS, End, Ended, Fork, Forked, Order, Watch
from flowpen_sandbox.guest.wire import Wire
from flowpen_sandbox.libraries import PRELOADABLE
from flowpen_sandbox.limits import MB, Limits

WATCH_EVERY_S = (0.02, 0.25)
"""Within these bounds, the watch takes a fiftieth of a core."""


class Parent:
    def __init__(self, link: socket.socket, link_pid: int, limits: Limits) -> None:
        self._link = link
        self._link_pid = link_pid
        self._limits = limits
        self._wire = Wire(limits)
        self._tokens: dict[int, str] = {}
        """By pid, for each fork that has not been cleared away."""
        self._watched: set[int] = set()
        self._forks_owed: deque[Fork] = deque()
        self._next_watch = 0.0

    def serve(self) -> NoReturn:
        """Each fork carries on in the parent's one task, which saves it starting an event loop."""
        try:
            self._wire.loop.run_until_complete(self._serve())
        except SystemExit as request:  # In a fork: asyncio lets this one out of any task.
            os._exit(request.code if isinstance(request.code, int) else 1)
        except BaseException:
            if os.getpid() == 1:
                raise
        os._exit(os.EX_SOFTWARE)

    async def _serve(self) -> NoReturn:
        while True:
            # Orders come before forks, so that a burst of new runs does not delay a kill.
            if select.select([self._link], [], [], self._patience())[0]:
                await self._take_orders()
            if self._watched and monotonic() >= self._next_watch:
                self._watch()
            if self._forks_owed:
                await self._fork()

    def _patience(self) -> float | None:
        if self._forks_owed:
            return 0
        return max(0, self._next_watch - monotonic()) if self._watched else None

    async def _take_orders(self) -> None:
        packet = b""
        with suppress(ConnectionError):
            packet = self._link.recv(MAX_PACKET)
        if not packet:
            os._exit(0)  # The kernel then kills all else in the sandbox.
        for order in ORDERS.decode(packet):
            await self._obey(order)

    async def _obey(self, order: Order) -> None:
        if isinstance(order, Fork):
            self._forks_owed.append(order)
        elif isinstance(order, Watch):
            if not self._watched:
                self._next_watch = monotonic() + WATCH_EVERY_S[0]
            self._watched.add(order.pid)
        elif isinstance(order, End):
            self._end(order.pid)
        elif self._limits.lfx:
            with with_lfx.somewhere_to_write():
                with suppress(Exception):  # The run that needs it will say so.
                    with_lfx.load(self._limits.lfx, order.modules)
                await _preload(set(order.modules) - {with_lfx.OUR_MCP})
        else:
            await _preload(order.modules)

    async def _fork(self) -> None:
        token = os.urandom(8).hex()
        folder = scratch.create(token)
        ruleset = landlock.ruleset_for(folder) if landlock.IN_FORCE else None
        ours, theirs = _socket.socketpair()
        try:
            # lfx's libraries may have threads, and count on Python's own care at a fork.
            pid = os.fork() if self._limits.lfx else kernel.fork()
        except OSError:  # The sandbox is full until some run ends.
            scratch.remove(token)
            sleep(WATCH_EVERY_S[0])
        else:
            if pid == 0:
                self._link.close()
                ours.close()
                await runner.main(self._forks_owed[0], theirs, token, folder, ruleset, self._wire)
            self._tokens[pid] = token
            self._forks_owed.popleft()
            socket.send_fds(self._link, [msgspec.json.encode(Forked(pid, token))], [ours.fileno()])
        ours.close()
        theirs.close()
        os.close(folder)
        if ruleset is not None:
            os.close(ruleset)

    def _watch(self) -> None:
        started = monotonic()
        families = census.families(self._strangers() | self._watched)
        overfull = self._limits.out_of_disk() if scratch.is_overfull(self._limits) else None
        shortest, longest = WATCH_EVERY_S
        self._next_watch = started + min(max(50 * (monotonic() - started), shortest), longest)
        for pid, family in families.items():
            if pid not in self._tokens:
                self._kill_strays()
            elif (problem := self._overrun(family) or overfull) or family[0].exited:
                self._end(pid, problem)

    def _overrun(self, family: list[census.Process]) -> Problem | None:
        if sum(member.threads for member in family) > self._limits.max_processes:
            return self._limits.out_of_processes()
        if census.uses_more_than(family, self._limits.memory_mb * MB):
            return self._limits.out_of_memory()
        return None

    def _end(self, pid: int, problem: Problem | None = None) -> None:
        self._watched.discard(pid)
        if pid not in self._tokens:
            return
        strangers = self._strangers()
        if strangers and not problem:  # A quick run may never have been watched.
            problem = self._overrun(census.families(strangers | {pid}).get(pid, []))
        _kill(pid)
        _, status = os.waitpid(pid, 0)
        token = self._tokens.pop(pid)
        if strangers or self._strangers():
            self._kill_strays()
        scratch.remove(token)
        if not landlock.IN_FORCE:
            scratch.remove_all_but(self._tokens.values())
        self._link.send(msgspec.json.encode(Ended(pid, problem or _crash(status))))

    def _strangers(self) -> set[int]:
        """The processes that runs started."""
        return census.pids().difference(self._tokens, (1, self._link_pid))

    def _kill_strays(self) -> None:
        while strays := {
            pid: family
            for pid, family in census.families(self._strangers()).items()
            if pid not in self._tokens
        }:
            for family in strays.values():
                for member in family:
                    _kill(member.pid)
            for pid in strays:
                os.waitpid(pid, 0)


async def _preload(modules: Iterable[str]) -> None:
    for name in PRELOADABLE.intersection(modules):
        with suppress(ImportError):  # The run that needs it will say so.
            import_module(name)
    await rehearsal.follow_preloads()
    gc.freeze()


def _kill(pid: int) -> None:
    """With the group that it leads, if any: no member can fork its way out of that."""
    for target in (-pid, pid):
        with suppress(ProcessLookupError):
            os.kill(target, signal.SIGKILL)


def _crash(status: int) -> Problem | None:
    code = os.waitstatus_to_exitcode(status)
    if code == 0:
        return None
    how = f"exited with status {code}" if code > 0 else f"died ({signal.strsignal(-code)})"
    return Problem("crashed", f"the run's process {how} before the flow ended")
