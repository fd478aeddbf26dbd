"""Counts and logs the runs that this process ends.

These are plain numbers, so that Prometheus's library is neither on a run's path nor imported
before the first scrape. Only the event loop's thread touches them.
"""

import logging
from bisect import bisect_left
from collections import Counter
from typing import Any

from sqlalchemy import Row

from flowpen_core.monitoring.codes import KNOWN_CODES, known
from flowpen_core.run import Result

logger = logging.getLogger("flowpen.runs")

BOUNDS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)


class Durations:
    def __init__(self) -> None:
        self.counts = [0] * (len(BOUNDS_S) + 1)
        self.sum_s = 0.0

    def add(self, seconds: float) -> None:
        self.counts[bisect_left(BOUNDS_S, seconds)] += 1
        self.sum_s += seconds


# A rate misses the first step of a series that did not start at zero.
runs = Counter({("succeeded", ""): 0, ("cancelled", "cancelled"): 0})
runs.update({("failed", code): 0 for code in sorted({*KNOWN_CODES, "other"})})
tokens = Counter(input=0, output=0)
waits = Durations()
durations = Durations()


def note(row: Row[Any], result: Result, *, timed: bool = True) -> None:
    """For a run whose end has been committed. Nobody knows how long a lost one took."""
    if row.flow_id is None:
        return  # An errand.
    code, usage = known(result.error.code) if result.error else "", result.usage
    runs[row.status, code] += 1
    tokens["input"] += usage.input_tokens
    tokens["output"] += usage.output_tokens
    wait_s = duration_s = None
    if (started_at := row.started_at) and not row.resumes:
        # The API's clock may be ahead of the worker's.
        waits.add(wait_s := max((started_at - row.created_at).total_seconds(), 0.0))
        if timed:
            durations.add(duration_s := max((row.finished_at - started_at).total_seconds(), 0.0))
    if logger.isEnabledFor(logging.INFO):
        fields = {
            "event": "run.ended",
            "run_id": row.id,
            "tenant_id": row.tenant_id,
            "flow_id": row.flow_id,
            "status": row.status,
            "error_code": code or None,
            "wait_s": wait_s,
            "duration_s": duration_s,
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
        }
        logger.info("Run %s ended as %s", row.id, row.status, extra={"fields": fields})
