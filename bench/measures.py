"""What is measured, and how many times better than each peer Flowpen is meant to be."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from bench import agent_measures, dify_measures, flows, mcp_measures, scaled_measures
from bench.dify_measures import Graphon
from bench.flows import Case
from bench.scaled import ScaledOut
from bench.systems import Flowpen, Langflow, Lfx
from bench.trial import CALLERS, Trial

SYSTEMS = {system.name: system for system in (Flowpen, ScaledOut, Lfx, Langflow, Graphon)}


@dataclass(frozen=True)
class Measure:
    name: str
    title: str
    unit: str
    take: Callable[[Trial], float]
    targets: dict[str, float | None]
    """The peers that it is taken on. `None` gives a ratio with no target."""
    more_is_better: bool = False
    at_most: float | None = None
    at_least: float | None = None
    """Targets for the subject's own figure."""
    subject: str = Flowpen.name

    def ratio(self, ours: float, theirs: float) -> float:
        return ours / theirs if self.more_is_better else theirs / ours


def _latency(case: Case, title: str, **targets: float | None) -> Measure:
    take = partial(Trial.latency_ms, case=case)
    return Measure(case.name, f"median latency, {title}", "ms", take, targets)


def _crowded(name: str, case: Case, title: str) -> Measure:
    take = partial(Trial.slowdown, case=case)
    return Measure(name, f"beside noisy tenants, {title}", "times", take, {}, at_most=3)


def _items(count: int) -> Measure:
    title, take = f"Dify, each of {count:,} items through code", dify_measures.item_us
    return Measure(f"dify-{count}", title, "µs", partial(take, count=count), {})


def _scaled(measure: Measure) -> Measure:
    name, title = f"scaled-{measure.name}", f"scaled out: {measure.title}"
    return replace(measure, name=name, title=title, subject=ScaledOut.name)


def _throughput(**targets: float | None) -> Measure:
    title = f"runs a second, {CALLERS} callers"
    return Measure("throughput", title, "/s", Trial.runs_a_second, targets, more_is_better=True)


_SCALED = (
    Measure("memory", "one more warm tenant", "MB", Trial.tenant_mb, {}),
    _latency(flows.THREE_NODES, "3 nodes", langflow=6),
    _latency(flows.CUSTOM, "custom component", langflow=None),
    _throughput(langflow=10),
    Measure("costs", "CPU for a run, in all", "ms", scaled_measures.cpu_ms, {}),
    Measure(
        "docker-run",
        "warm run against `docker run`",
        "times",
        scaled_measures.against_docker_run,
        {},
        at_least=20,
    ),
    Measure("streams", "500 runs streaming", "MB", scaled_measures.streaming_mb, {}, at_most=4000),
    Measure(
        "workers", "4 workers against 1", "times", scaled_measures.workers_gain, {}, at_least=3.5
    ),
)

# In the order taken. Memory is first, so that no peer is weighed after a heavy load.
MEASURES = (
    Measure("memory", "one more warm tenant", "MB", Trial.tenant_mb, {"langflow": 40}),
    _latency(flows.THREE_NODES, "3 nodes", langflow=15, lfx=4),
    _latency(flows.CUSTOM, "custom component", langflow=15, lfx=4),
    _latency(flows.FIFTY_NODES, "50 nodes", langflow=100, lfx=50),
    _throughput(langflow=25, lfx=6),
    _latency(flows.LIBRARIES, "pandas and requests", langflow=None, lfx=2),
    _latency(flows.LFX_BUILTIN, "a built-in on lfx", lfx=1),
    _latency(flows.LFX_CUSTOM, "a custom component on lfx", lfx=1),
    Measure(
        "agent", "an agent's turn, 5 tool calls", "ms", agent_measures.turn_ms, {"langflow": 15}
    ),
    Measure(
        "token", "a streamed token's delay", "ms", agent_measures.token_delay_ms, {"langflow": 2}
    ),
    Measure("mcp", "3 nodes, called over MCP", "ms", mcp_measures.call_ms, {"langflow": 10}),
    Measure("dify-chain", "Dify, 50 templates", "ms", dify_measures.chain_ms, {"graphon": 2}),
    *map(_items, (100, 1_000, 10_000)),
    _crowded("crowded", flows.THREE_NODES, "3 nodes"),
    _crowded("crowded-custom", flows.CUSTOM, "custom component"),
    Measure("first-run", "a tenant's first run", "ms", Trial.first_run_ms, {"lfx": 10}),
    Measure("ready", "time until ready", "ms", Trial.ready_ms, {"langflow": 15, "lfx": 2}),
    Measure("command", "one run from the command line", "ms", Trial.command_ms, {"lfx": 6}),
    *map(_scaled, _SCALED),
)
