"""OpenTelemetry spans, in the GenAI conventions. They hold names and numbers, and no message."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context, use_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from loregate.providers.catalog import Target
from loregate.storage.usage import UsageRow
from loregate.underway import Underway

_W3C = TraceContextTextMapPropagator()


class Traces:
    def __init__(self, url: str) -> None:
        ours = Resource.create({"service.name": "loregate", "service.version": version("loregate")})
        # Not the global provider: libraries would add spans of their own to that, with tools' arguments in them.
        self._provider = TracerProvider(resource=ours.merge(OTELResourceDetector().detect()), shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(url)))
        self._tracer = self._provider.get_tracer("loregate")

    @contextmanager
    def request(self, request: Underway, method: str, headers: Mapping[str, str]) -> Iterator[None]:
        known = {"http.request.method": method, "http.route": request.route, "loregate.request_id": request.id}
        span = self._tracer.start_span(f"{method} {request.route}", _W3C.extract(headers), SpanKind.SERVER, known)
        with use_span(span, end_on_exit=True, record_exception=False, set_status_on_exception=False):
            try:
                yield
            except Exception as error:
                _fail(span, type(error).__name__)
                raise
            finally:
                self._describe(span, request)

    def round(self, target: Target, purpose: str) -> RoundSpan:
        operation = "embeddings" if purpose.endswith("embedding") else "chat"
        known = {
            "gen_ai.operation.name": operation,
            "gen_ai.provider.name": target.provider.name,
            "gen_ai.request.model": target.model,
            "loregate.purpose": purpose,
        }
        return RoundSpan(self._tracer.start_span(f"{operation} {target.model}", None, SpanKind.CLIENT, known))

    def close(self) -> None:
        """Sends what is waiting."""
        self._provider.shutdown()

    def _describe(self, span: Span, request: Underway) -> None:
        span.set_attribute("http.response.status_code", request.status)
        if request.status >= 500:
            _fail(span, str(request.status))
        if request.degraded:
            span.set_attribute("loregate.recall.degraded", request.degraded)
        if recall := request.recall:
            hits = {"loregate.recall.memories": recall.hits}
            self._tracer.start_span("recall", attributes=hits, start_time=recall.began * 1000).end(recall.ended * 1000)


class RoundSpan:
    def __init__(self, span: Span) -> None:
        self._span = span
        self.headers: dict[str, str] = {}  # for the provider
        _W3C.inject(self.headers, set_span_in_context(span))

    def end(self, row: UsageRow) -> None:
        self._span.set_attributes(
            {
                "gen_ai.usage.input_tokens": row.input_tokens,
                "gen_ai.usage.output_tokens": row.output_tokens,
                "gen_ai.usage.cache_read.input_tokens": row.cached_tokens,
                "gen_ai.usage.cache_write.input_tokens": row.cache_write_tokens,
                "gen_ai.usage.reasoning.output_tokens": row.reasoning_tokens,
                "loregate.usage.estimated": row.estimated,
                "loregate.request_id": row.request_id,
            }
        )
        if row.status >= 400:
            _fail(self._span, str(row.status))
        self._span.end()


def _fail(span: Span, kind: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)
