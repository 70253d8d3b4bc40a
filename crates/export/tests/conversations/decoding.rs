//! Reads toolspan's protobuf back into the SDK's span, so that every test also checks the encoding.

use std::time::{Duration, SystemTime};

use opentelemetry::trace::{
    Event, Link, SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceId,
};
use opentelemetry::{Array, InstrumentationScope, KeyValue, StringValue, Value};
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{self as common, AnyValue};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{Span, SpanFlags, span};
use opentelemetry_sdk::trace::{SpanData, SpanEvents, SpanLinks};
use prost::Message;

/// Fails unless `opentelemetry-otlp` would send the same message for the span that this gives.
pub fn decoded(bytes: &[u8]) -> SpanData {
    let sent = Span::decode(bytes).unwrap();
    let mut events = SpanEvents::default();
    events.dropped_count = sent.dropped_events_count;
    events.events.extend(sent.events.iter().map(|event| {
        Event::new(event.name.clone(), time(event.time_unix_nano), pairs(&event.attributes), 0)
    }));
    let mut links = SpanLinks::default();
    links.dropped_count = sent.dropped_links_count;
    links.links.extend(sent.links.iter().map(|link| {
        Link::with_context(context(&link.trace_id, &link.span_id, link.flags, &link.trace_state))
    }));
    let status = sent.status.clone().unwrap();
    let span = SpanData {
        span_context: context(&sent.trace_id, &sent.span_id, sent.flags, &sent.trace_state),
        parent_span_id: SpanId::from_bytes(sent.parent_span_id[..].try_into().unwrap_or_default()),
        parent_span_is_remote: sent.flags & SpanFlags::ContextIsRemoteMask as u32 != 0,
        span_kind: match sent.kind() {
            span::SpanKind::Client => SpanKind::Client,
            span::SpanKind::Server => SpanKind::Server,
            _ => SpanKind::Internal,
        },
        name: sent.name.clone().into(),
        start_time: time(sent.start_time_unix_nano),
        end_time: time(sent.end_time_unix_nano),
        attributes: pairs(&sent.attributes),
        dropped_attributes_count: sent.dropped_attributes_count,
        events,
        links,
        status: match status.code() {
            StatusCode::Error => Status::error(status.message),
            _ => Status::Unset,
        },
        instrumentation_scope: InstrumentationScope::default(),
    };
    // That crate encodes a span with this conversion.
    let expected = Span::from(span.clone());
    assert_eq!((&sent, bytes.len()), (&expected, expected.encoded_len()));
    span
}

fn context(trace: &[u8], span: &[u8], flags: u32, state: &str) -> SpanContext {
    let trace = TraceId::from_bytes(trace.try_into().unwrap());
    let span = SpanId::from_bytes(span.try_into().unwrap());
    SpanContext::new(trace, span, TraceFlags::new(flags as u8), false, state.parse().unwrap())
}

fn time(nanoseconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(nanoseconds)
}

fn pairs(pairs: &[common::KeyValue]) -> Vec<KeyValue> {
    let pair =
        |it: &common::KeyValue| KeyValue::new(it.key.clone(), value(it.value.clone().unwrap()));
    pairs.iter().map(pair).collect()
}

fn value(any: AnyValue) -> Value {
    match any.value.unwrap() {
        Any::StringValue(text) => text.into(),
        Any::BoolValue(flag) => flag.into(),
        Any::IntValue(integer) => integer.into(),
        Any::DoubleValue(real) => real.into(),
        Any::ArrayValue(list) => Value::Array(Array::String(
            list.values.into_iter().map(value).map(StringValue::from).collect(),
        )),
        other => panic!("no attribute is {other:?}"),
    }
}
