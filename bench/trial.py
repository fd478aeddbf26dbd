"""One system's turn in the benchmark: how each figure is taken."""

import subprocess
import time
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import median

from bench import flows
from bench.flows import Case
from bench.load import CALL_TIMEOUT_S, Target, drive
from bench.peers import clean_environment
from bench.server import System
from bench.systems import Flowpen

CALLERS = 16
SETTLE_S = 1
"""Time for a server to finish what it does in the background, before it is weighed."""

_WAIT = "import time\ndef main(): time.sleep(300)"
_SPIN = "def main():\n    while True: pass"


@dataclass(frozen=True)
class Effort:
    warm_up_s: float
    seconds: float
    calls: int
    """The fewest calls to time, however slow they are."""
    starts: int
    tenants: int


FULL = Effort(warm_up_s=3, seconds=10, calls=10, starts=3, tenants=10)
QUICK = Effort(warm_up_s=0.5, seconds=2, calls=2, starts=1, tenants=3)


class Trial:
    """One system's turn. Figures that serve several measures are taken once."""

    def __init__(self, system: System, effort: Effort) -> None:
        self.system = system
        self.effort = effort

    def latency_ms(self, case: Case) -> float:
        timings = drive(self._warm(case), calls=self.effort.calls, seconds=self.effort.seconds)
        return median(timings.calls_s) * 1000

    def runs_a_second(self) -> float:
        load = partial(drive, self._warm(flows.THREE_NODES), callers=CALLERS, calls=CALLERS)
        load(seconds=self.effort.warm_up_s)
        timings = load(seconds=self.effort.seconds)
        return len(timings.calls_s) / timings.elapsed_s

    def slowdown(self, case: Case) -> float:
        """How many times slower a tenant gets while one neighbour waits and another spins."""
        assert isinstance(self.system, Flowpen)
        quiet_ms = self.latency_ms(case)
        neighbours = [self.system.start_runs(_WAIT, 200), self.system.start_runs(_SPIN, 8)]
        crowded_ms = self.latency_ms(case)
        for tenant_id in neighbours:
            self.system.suspend(tenant_id)
        return crowded_ms / quiet_ms

    def ready_ms(self) -> float:
        return self._restart_s * 1000

    def command_ms(self) -> float:
        self.system.stop()
        self._run_command()
        return median(self._run_command() for _ in range(self.effort.starts)) * 1000

    def tenant_mb(self) -> float:
        """A peer's way to keep one more tenant apart is one more server."""
        if isinstance(self.system, Flowpen):
            return self._new_tenants[0]
        self._warm(flows.CUSTOM)
        return self._settled_mb()

    def first_run_ms(self) -> float:
        return self._new_tenants[1] if isinstance(self.system, Flowpen) else self.ready_ms()

    def _warm(self, case: Case) -> Target:
        if not self.system.running:
            self.system.start(flows.CASES)
        target = self.system.deploy(case)
        drive(target, calls=1)  # This one may spend the whole warm-up on imports.
        drive(target, calls=1, seconds=self.effort.warm_up_s)
        return target

    def _settled_mb(self) -> float:
        time.sleep(SETTLE_S)
        return self.system.memory_mb()

    @cached_property
    def _restart_s(self) -> float:
        start = partial(self.system.start, [flows.THREE_NODES])
        if not self.system.log.exists():
            start()  # The first start ever creates the database, and is not timed.
        seconds = median(start() for _ in range(self.effort.starts))
        self.system.stop()
        return seconds

    @cached_property
    def _new_tenants(self) -> tuple[float, float]:
        """The mean growth in MB for each new tenant, and the median ms to its first answer."""
        assert isinstance(self.system, Flowpen)
        self._warm(flows.CUSTOM)
        before_mb, processes = self._settled_mb(), len(self.system.footprint())
        first_runs_s = []
        for _ in range(self.effort.tenants):
            key = self.system.new_key()
            # The upload counts, so that nothing is gained by starting the sandbox there.
            start = time.perf_counter()
            target = self.system.deploy(flows.CUSTOM, key)
            drive(target, calls=1)
            first_runs_s.append(time.perf_counter() - start)
            drive(target, calls=self.effort.calls)
        growth_mb = self._settled_mb() - before_mb
        if len(self.system.footprint()) < processes + self.effort.tenants:
            raise RuntimeError("some tenants' sandboxes were gone before they were weighed")
        return growth_mb / self.effort.tenants, median(first_runs_s) * 1000

    def _run_command(self) -> float:
        case, home = flows.THREE_NODES, self.system.home
        start = time.perf_counter()
        ended = subprocess.run(
            self.system.run_command(case.file(self.system.flows), "hello"),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            cwd=home,
            env=clean_environment(home),
            timeout=CALL_TIMEOUT_S,
        )
        seconds = time.perf_counter() - start
        if ended.returncode:
            raise RuntimeError(f"the command failed: {(ended.stdout + ended.stderr)[-1000:]}")
        case.check("hello", ended.stdout.strip())
        return seconds
