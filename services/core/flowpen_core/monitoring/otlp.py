"""Traces on OpenTelemetry's SDK, which reads the rest of the OTEL_ variables itself."""

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk import trace as sdk
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from flowpen_core.monitoring.tracing import Attributes, Span, Tracer

_W3C = TraceContextTextMapPropagator()


class OtlpTracer(Tracer):
    def __init__(self, service: str) -> None:
        resource = Resource.create({SERVICE_NAME: service}).merge(OTELResourceDetector().detect())
        self._provider = sdk.TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(_HideAddresses())
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        trace.set_tracer_provider(self._provider)  # FastAPI makes the requests' spans with it.
        self._tracer = self._provider.get_tracer("flowpen")

    def current(self) -> str:
        return _traceparent(trace.get_current_span())

    def start(self, name: str, kind: str, parent: str) -> Span:
        context = _W3C.extract({"traceparent": parent})
        return _OtlpSpan(self._tracer.start_span(name, context, trace.SpanKind[kind.upper()]))

    def close(self) -> None:
        self._provider.shutdown()


class _OtlpSpan(Span):
    def __init__(self, span: trace.Span) -> None:
        self._span = span
        self.traceparent = _traceparent(span)

    def set(self, attributes: Attributes) -> None:
        self._span.set_attributes(attributes)

    def fail(self, code: str) -> None:
        self._span.set_attribute("error.type", code)
        self._span.set_status(trace.StatusCode.ERROR)

    def end(self) -> None:
        self._span.end()


class _HideAddresses(sdk.SpanProcessor):
    """Tenants choose the names in a path and a query. `http.route` says what was called."""

    def on_start(self, span: sdk.Span, parent_context: Context | None = None) -> None:
        for name in {"url.path", "url.query"}.intersection(span.attributes or ()):
            span.set_attribute(name, "REDACTED")


def _traceparent(span: trace.Span) -> str:
    carrier: dict[str, str] = {}
    _W3C.inject(carrier, trace.set_span_in_context(span))
    return carrier.get("traceparent", "")
