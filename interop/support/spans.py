"""Spans and logs as plain values, decoded from OTLP."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

# Trace id and span id, in hexadecimal.
Context = tuple[str, str]


@dataclass(frozen=True)
class Event:
    name: str
    time: int
    attributes: dict[str, Any]


@dataclass(frozen=True)
class Span:
    name: str
    context: Context
    parent: Context | None
    attributes: dict[str, Any] = field(repr=False)
    service: str = field(repr=False)
    scope: str = field(repr=False)
    kind: str = field(repr=False)
    is_error: bool = field(repr=False)
    start: int = field(repr=False)
    end: int = field(repr=False)
    links: list[Context] = field(repr=False)
    events: list[Event] = field(repr=False)

    def __getitem__(self, attribute: str) -> Any:
        return self.attributes[attribute]

    def get(self, attribute: str) -> Any:
        return self.attributes.get(attribute)

    @property
    def outcome(self) -> str:
        return str(self["toolspan.outcome"])


@dataclass(frozen=True)
class Log:
    text: str
    level: str
    context: Context


class Spans(list[Span]):
    """Spans in order of their start."""

    def __init__(self, spans: Iterable[Span] = ()) -> None:
        super().__init__(sorted(spans, key=lambda span: span.start))

    def named(self, name: str) -> "Spans":
        return Spans(span for span in self if span.name == name)

    def having(self, attribute: str) -> "Spans":
        return Spans(span for span in self if attribute in span.attributes)

    def under(self, parent: Span) -> "Spans":
        return Spans(span for span in self if span.parent == parent.context)

    def findings(self) -> list[dict[str, Any]]:
        """On a busy machine any server may start slowly, so that finding is left out."""
        found = [it.attributes for span in self for it in span.events if it.name == "finding"]
        return [it for it in found if it["toolspan.finding.kind"] != "slow_start"]

    def only(self, name: str) -> Span:
        found = self.named(name)
        assert len(found) == 1, f"{len(found)} of {name!r} in {[span.name for span in self]}"
        return found[0]


def decode(body: bytes) -> Iterator[Span]:
    for by_resource in ExportTraceServiceRequest.FromString(body).resource_spans:
        service = _attributes(by_resource.resource.attributes)["service.name"]
        for by_scope in by_resource.scope_spans:
            for span in by_scope.spans:
                yield _span(span, service, by_scope.scope.name)


def decode_logs(body: bytes) -> Iterator[Log]:
    for by_resource in ExportLogsServiceRequest.FromString(body).resource_logs:
        for by_scope in by_resource.scope_logs:
            for record in by_scope.log_records:
                context = (record.trace_id.hex(), record.span_id.hex())
                yield Log(_value(record.body), record.severity_text, context)


def _span(span: trace_pb2.Span, service: str, scope: str) -> Span:
    trace = span.trace_id.hex()
    return Span(
        name=span.name,
        context=(trace, span.span_id.hex()),
        parent=(trace, span.parent_span_id.hex()) if span.parent_span_id else None,
        attributes=_attributes(span.attributes),
        service=service,
        scope=scope,
        kind=trace_pb2.Span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_"),
        is_error=span.status.code == trace_pb2.Status.STATUS_CODE_ERROR,
        start=span.start_time_unix_nano,
        end=span.end_time_unix_nano,
        links=[(link.trace_id.hex(), link.span_id.hex()) for link in span.links],
        events=[
            Event(event.name, event.time_unix_nano, _attributes(event.attributes))
            for event in span.events
        ],
    )


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case scalar:
            return getattr(value, scalar)
