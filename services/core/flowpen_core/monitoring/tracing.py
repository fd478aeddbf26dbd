"""Optional traces. Until `exporting` finds them switched on, nothing here imports or records.

A parent travels as W3C `traceparent` text: from the request to the worker in the run's row, and on
to the broker, whose calls come in on a task that all of a tenant's runs share.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from flowpen.errors import BadInput, FlowpenError
from flowpen_core.monitoring.codes import known

Attributes = dict[str, str | int]


class Span:
    """This one records nothing."""

    traceparent = ""

    def set(self, attributes: Attributes) -> None: ...

    def fail(self, code: str) -> None: ...

    def end(self) -> None: ...


class Tracer:
    """This one is in use while tracing is off."""

    def current(self) -> str:
        return ""

    def start(self, name: str, kind: str, parent: str) -> Span:
        return Span()


_OFF = _tracer = Tracer()


def is_on() -> bool:
    return _tracer is not _OFF


def current() -> str:
    """The `traceparent` of the request that is being served, if any."""
    return _tracer.current()


@contextmanager
def span(name: str, kind: str, parent: str, attributes: Attributes) -> Iterator[Span]:
    started = _tracer.start(name, kind, parent)
    started.set(attributes)
    try:
        yield started
    except FlowpenError as error:
        started.fail(known(error.problem.code))
        raise
    except BaseException as error:
        started.fail(type(error).__name__)
        raise
    finally:
        started.end()


@contextmanager
def exporting(service: str) -> Iterator[None]:
    """Sends the last spans on the way out."""
    global _tracer
    if not _is_wanted(lambda name: os.environ.get(f"OTEL_{name}", "").strip().lower()):
        yield
        return
    try:
        from flowpen_core.monitoring.otlp import OtlpTracer
    except ImportError:
        raise _refusal("traces need the extra: install `flowpen[otel]`") from None
    _tracer = tracer = OtlpTracer(service)
    try:
        yield
    finally:
        _tracer = _OFF
        tracer.close()


def _is_wanted(variable: Callable[[str], str]) -> bool:
    exporter = variable("TRACES_EXPORTER")
    endpoint = variable("EXPORTER_OTLP_TRACES_ENDPOINT") or variable("EXPORTER_OTLP_ENDPOINT")
    if variable("SDK_DISABLED") == "true" or exporter == "none" or not (exporter or endpoint):
        return False
    if exporter not in ("", "otlp"):
        raise _refusal(f"OTEL_TRACES_EXPORTER must be otlp, not {exporter}")
    protocol = variable("EXPORTER_OTLP_TRACES_PROTOCOL") or variable("EXPORTER_OTLP_PROTOCOL")
    if protocol not in ("", "http/protobuf"):
        raise _refusal(f"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL must be http/protobuf, not {protocol}")
    return True


def _refusal(cause: str) -> BadInput:
    return BadInput(f"{cause}; or set OTEL_TRACES_EXPORTER=none", code="invalid_setting")
