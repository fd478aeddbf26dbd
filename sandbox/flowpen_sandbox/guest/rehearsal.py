"""Jobs of our own, run ahead of a real one.

Most of a short run's time goes on copying the pages that it first touches after the fork. A fork
that has time to spare touches them while it waits. In the parent, rehearsing does the imports and
fills the caches that every fork then inherits.
"""

import sys
import threading
from collections.abc import Callable
from typing import Any

from flowpen.flow import Edge, Flow, Graph, Node
from flowpen.host import Job, Notice, Request
from flowpen.scheduler import execute
from flowpen.scheduler.warm_up import SAMPLE_JOB
from flowpen_sandbox.frames import encode
from flowpen_sandbox.guest.wire import WORK
from flowpen_sandbox.messages import Finished, Work

_THREADS_END_S = 0.2
_AGENTS = "flowpen.agents.warm_up"
_CODE = """
class Sample:
    words: list = ["warm", "up"]

    def join(self, separator=" "):
        return f"{separator.join(word for word in self.words)}!"

def main():
    return Sample().join()
"""


def _job_ending_in(node: Node) -> bytes:
    graph = SAMPLE_JOB.flow.graph
    edges = (*graph.edges, Edge(graph.nodes[-1].id, node.id))
    return encode(Work(Job(Flow(Graph((*graph.nodes, node), edges, graph.outputs)), "", "", "")))


_jobs = {False: encode(Work(SAMPLE_JOB)), True: _job_ending_in(Node("code", "python", code=_CODE))}
"""By whether the job has code."""


async def follow_preloads() -> None:
    """Once a tenant uses Langflow's SDK, its code is most likely written for that."""
    if lfx := sys.modules.get("flowpen.on_lfx.warm_up"):
        _jobs[True] = _job_ending_in(lfx.SAMPLE_NODE)
        for _ in range(10):
            await rehearse(with_code=True)
        _outwait_threads()
    elif sdk := sys.modules.get("flowpen.compat.warm_up"):
        _jobs[True] = _job_ending_in(sdk.SAMPLE_NODE)
        for _ in range(10):  # The interpreter specialises code that has run a few times.
            await rehearse(with_code=True)
            sdk.compile_source.cache_clear()
    if agents := sys.modules.get(_AGENTS):
        _jobs[False] = encode(Work(agents.SAMPLE_JOB))
        for _ in range(10):
            await rehearse(with_code=False)
    if pandas := sys.modules.get("pandas"):
        _use_tables(pandas)


def _outwait_threads() -> None:
    """Those of a rehearsal end with it, and none should hold a lock when the parent forks."""
    for thread in set(threading.enumerate()) - {threading.current_thread()}:
        thread.join(_THREADS_END_S)


def _use_tables(pandas: Any) -> None:
    """pandas leaves some imports, and many checks of types, to the first use."""
    table = pandas.DataFrame([{"word": "warm", "size": 4}, {"word": None, "size": 0.5}])
    words = pandas.Series(["warm", "up"]).str.strip()
    table = pandas.concat([table, table.assign(word=words)]).dropna().sort_values("size")
    table[table["size"] > 0].groupby("word").sum().to_dict("records")
    table.to_csv()
    str(table)


class _NoHost:
    def notify(self, notice: Notice) -> None:
        encode(notice)

    async def call(self, request: Request, on_part: Callable[[Any], None]) -> Any:
        encode(request)
        return sys.modules[_AGENTS].answer(request, on_part)


async def rehearse(*, with_code: bool) -> None:
    encode(Finished(await execute(WORK.decode(_jobs[with_code]).job, _NoHost()), tidy=True))
