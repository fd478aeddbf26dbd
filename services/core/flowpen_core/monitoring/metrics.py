"""Writes the metrics in Prometheus's text format. It is imported at the first scrape."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from sqlalchemy import Connection, func, select

from flowpen.errors import Unavailable
from flowpen_core.db.database import Database
from flowpen_core.db.tables import runs, workers
from flowpen_core.ids import now
from flowpen_core.monitoring import Sandboxes, endings

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class _Scrape(list[Metric]):
    def collect(self) -> list[Metric]:
        return self

    def gauge(self, name: str, about: str, value: float) -> None:
        self.append(GaugeMetricFamily(f"flowpen_{name}", about, value))


async def scrape(db: Database, sandboxes: Sandboxes | None) -> bytes:
    try:
        found, is_up = await db.read(_of_installation), True
    except Unavailable:
        found, is_up = _Scrape(), False  # Zeros would tell an autoscaler that there is no work.
    found.gauge("database_up", "Whether the database answered this scrape.", is_up)
    found.extend(_of_ended_runs())
    if sandboxes is not None:
        found.gauge("sandboxes_warm", "Sandboxes that this process holds.", len(sandboxes))
        about = "Sandboxes that this process has had to start."
        found.append(CounterMetricFamily("flowpen_sandbox_cold_starts", about, sandboxes.starts))
    found.extend(ProcessCollector(registry=CollectorRegistry()).collect())
    return generate_latest(found)


def _of_installation(connection: Connection) -> _Scrape:
    count = select(func.count()).select_from(runs)
    # Ids grow with time, and the index on the status holds them.
    oldest = select(func.min(runs.c.id)).filter_by(status="queued").correlate(None)
    figures = (
        count.filter_by(status="queued"),
        count.filter_by(status="running"),
        select(runs.c.created_at).where(runs.c.id == oldest.scalar_subquery()),
        select(func.count()).select_from(workers),
    )
    # One statement, so that a run that starts meanwhile is counted once.
    query = select(*(figure.scalar_subquery() for figure in figures))
    queued, running, since, alive = connection.execute(query).one()
    age_s = max((now() - since).total_seconds(), 0) if since else 0
    found = _Scrape()
    found.gauge("runs_queued", "Runs that wait, in the whole installation.", queued)
    found.gauge("runs_running", "Runs under way, in the whole installation.", running)
    found.gauge("oldest_queued_run_age_seconds", "How long the oldest has waited.", age_s)
    found.gauge("workers", "Workers that hold a lease, in the whole installation.", alive)
    return found


def _of_ended_runs() -> Iterator[Metric]:
    about = "Runs that this process has ended."
    ended = CounterMetricFamily("flowpen_runs_ended", about, labels=["status", "code"])
    for labels, count in endings.runs.items():
        ended.add_metric(labels, count)
    about = "Tokens of ended runs, as models' servers reported them."
    tokens = CounterMetricFamily("flowpen_model_tokens", about, labels=["direction"])
    for direction, count in endings.tokens.items():
        tokens.add_metric([direction], count)
    yield from (ended, tokens)
    yield _histogram("run_queue_wait", "From a run's submission to its start.", endings.waits)
    yield _histogram("run_duration", "From a run's start to its end.", endings.durations)


def _histogram(name: str, about: str, durations: endings.Durations) -> Metric:
    bounds = [*(str(float(bound)) for bound in endings.BOUNDS_S), "+Inf"]
    buckets = list(zip(bounds, accumulate(durations.counts), strict=True))
    return HistogramMetricFamily(f"flowpen_{name}_seconds", about, buckets, durations.sum_s)
