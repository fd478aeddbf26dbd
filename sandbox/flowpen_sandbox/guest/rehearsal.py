"""Jobs of our own, run ahead of a real one.

Most of a short run's time goes on copying the pages that it first touches after the fork. A fork
that has time to spare touches them while it waits. In the parent, rehearsing does the imports and
fills the caches that every fork then inherits.
"""

from collections.abc import Callable
from typing import Any

from flowpen.flow import Edge, Flow, Graph, Node, Ref
from flowpen.host import Job, Notice, Request
from flowpen.scheduler import execute
from flowpen.scheduler.warm_up import SAMPLE_JOB
from flowpen_sandbox.frames import encode
from flowpen_sandbox.guest.wire import JOB
from flowpen_sandbox.messages import Finished

_CODE = """
class Sample:
    words: list = ["warm", "up"]

    def join(self, separator=" "):
        return f"{separator.join(word for word in self.words)}!"

def main():
    return Sample().join()
"""
_GRAPH = SAMPLE_JOB.flow.graph
_WITH_CODE = Graph(
    (*_GRAPH.nodes, Node("code", "python", code=_CODE)),
    (*_GRAPH.edges, Edge(_GRAPH.nodes[-1].id, "code")),
    {"result": Ref("code", "result")},
)
_JOBS = {False: encode(SAMPLE_JOB), True: encode(Job(Flow(_WITH_CODE), "", "", ""))}


class _NoHost:
    def notify(self, notice: Notice) -> None:
        encode(notice)

    async def call(self, request: Request, on_part: Callable[[Any], None]) -> Any:
        raise NotImplementedError


async def rehearse(*, with_code: bool) -> None:
    encode(Finished(await execute(JOB.decode(_JOBS[with_code]), _NoHost()), tidy=True))
