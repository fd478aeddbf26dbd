"""Keeps the bytecode of a tenant's custom components, so that a run need not compile them again.

A run compiles what is missing and sends it before it executes any tenant code. Only that first
message is believed, so no run can choose what a later one executes. The worker never reads it.
"""

from cachetools import LRUCache

from flowpen.host import Job
from flowpen_sandbox.frames import ProtocolError
from flowpen_sandbox.limits import MB
from flowpen_sandbox.messages import Compiled, Work, sources_in

KEPT_PER_SANDBOX = 4 * MB
_ENTRY_SIZE = 1024


class Bytecode:
    def __init__(self) -> None:
        self._kept = LRUCache[str, tuple[bytes, int]](KEPT_PER_SANDBOX, lambda entry: entry[1])

    def work_for(self, job: Job) -> Work:
        entries = map(self._kept.get, sources_in(job))
        return Work(job, [entry[0] if entry else None for entry in entries])

    def keep(self, job: Job, message: object) -> None:
        sources = sources_in(job)
        if not isinstance(message, Compiled) or len(message.bytecode) != len(sources):
            raise ProtocolError("the run did not send its bytecode first")
        for source, bytecode in zip(sources, message.bytecode, strict=True):
            if (size := len(source) + len(bytecode) + _ENTRY_SIZE) <= KEPT_PER_SANDBOX:
                self._kept[source] = bytecode, size
