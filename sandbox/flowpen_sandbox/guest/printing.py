"""Turns what Python code prints into `log` events. What other programs print is dropped."""

import io
import sys
from typing import Any

from flowpen.component import current_context
from flowpen.events import Log
from flowpen.values import CUT
from flowpen_sandbox.guest.wire import Wire
from flowpen_sandbox.limits import MB

MAX_LINES = 1000
MAX_LINE_BYTES = 4000
"""Enough to debug by. The rest is dropped, though it counts towards the run's output limit."""


class _Lines(io.RawIOBase):
    name = "<stdout>"
    wire: Wire
    _unfinished = b""
    _lines = 0
    _bytes = 0

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 1

    def write(self, data: Any) -> int:
        data = bytes(data)
        self._bytes += len(data)
        if self._bytes > self.wire.limits.output_mb * MB:
            self.wire.fail(self.wire.limits.out_of_output())
        if self._lines <= MAX_LINES:
            *lines, rest = (self._unfinished + data).split(b"\n", MAX_LINES + 1)
            self._unfinished = rest[: MAX_LINE_BYTES + 1]
            for line in lines:
                self._log(line)
        return len(data)

    def end_line(self) -> None:
        if self._unfinished:
            self._log(self._unfinished)

    def _log(self, line: bytes) -> None:
        self._lines += 1
        if self._lines == MAX_LINES + 1:
            self.wire.notify(Log(f"Printed lines after the first {MAX_LINES:,} are dropped."))
        elif self._lines <= MAX_LINES:
            context = current_context.get(None)
            text = line[:MAX_LINE_BYTES].decode(errors="replace")
            if len(line) > MAX_LINE_BYTES:
                text = text.removesuffix("\N{REPLACEMENT CHARACTER}") + CUT
            self.wire.notify(Log(text, context.node.id if context else None))


_lines = _Lines()
_text = io.TextIOWrapper(_lines, "utf-8", "replace", write_through=True)


def send_to(wire: Wire) -> None:
    _lines.wire = wire
    sys.stdout = sys.stderr = _text


def flush() -> None:
    _lines.end_line()
