//! A span that is being built, and its encoding.

use std::borrow::Cow;

use jiff::Timestamp;
use opentelemetry::trace::TraceState;
use opentelemetry_proto::tonic::common::v1::{AnyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::span::{Event, Link, SpanKind};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{self as otlp, SpanFlags, Status};
use prost::Message;
use toolspan_core::event::position::SpanPosition;
use toolspan_core::record::header::SpanLimits;
use toolspan_core::wire::shorten::shorten;
use toolspan_core::wire::traceparent::TraceContext;

use super::attributes::Attributes;

pub struct Span {
    /// Everything but the attributes.
    pub fields: otlp::Span,
    pub attributes: Attributes,
}

impl Span {
    /// Makes an internal span that has not failed, and has no events.
    pub fn new(
        name: String,
        position: &SpanPosition,
        [start, end]: [Timestamp; 2],
        attributes: Attributes,
    ) -> Self {
        let Link { trace_id, span_id, trace_state, mut flags, .. } = link(&position.own);
        if position.parent_is_remote {
            flags |= SpanFlags::ContextIsRemoteMask as u32;
        }
        let fields = otlp::Span {
            trace_id,
            span_id,
            trace_state,
            flags,
            parent_span_id: position.parent.map(|parent| parent.0.into()).unwrap_or_default(),
            name,
            kind: SpanKind::Internal.into(),
            start_time_unix_nano: nanoseconds(start),
            end_time_unix_nano: nanoseconds(end.max(start)),
            links: position.links.iter().map(link).collect(),
            status: Some(Status::default()),
            ..otlp::Span::default()
        };
        Self { fields, attributes }
    }

    pub fn of_kind(mut self, kind: SpanKind) -> Self {
        self.fields.set_kind(kind);
        self
    }

    /// Marks the span as failed, if there is an `error`.
    pub fn failed_with(mut self, error: Option<String>) -> Self {
        if let Some(message) = error {
            self.fields.status = Some(Status { message, code: StatusCode::Error.into() });
        }
        self
    }

    /// Gives the span as OTLP's protobuf, cut to the `limits`.
    pub fn encode(self, limits: SpanLimits) -> Vec<u8> {
        let Self { mut fields, attributes } = self;
        let mut encoded = attributes.encoded();
        if attributes.len() > limits.attributes || encoded.len() > limits.attribute_bytes {
            fields.attributes = attributes.decode();
            encoded = &[];
        }
        apply_limits(&mut fields, limits);
        // Protobuf's fields may come in any order.
        let mut bytes = Vec::with_capacity(fields.encoded_len() + encoded.len());
        fields.encode(&mut bytes).expect("a vector grows");
        bytes.extend_from_slice(encoded);
        bytes
    }
}

pub fn span_event(name: &str, time: Timestamp, attributes: &Attributes) -> Event {
    Event {
        name: name.into(),
        time_unix_nano: nanoseconds(time),
        attributes: attributes.decode(),
        dropped_attributes_count: 0,
    }
}

fn link(context: &TraceContext) -> Link {
    let state = context.state.as_ref().and_then(|state| state.parse::<TraceState>().ok());
    Link {
        trace_id: context.trace.0.into(),
        span_id: context.span.0.into(),
        trace_state: state.map(|state| state.header()).unwrap_or_default(),
        flags: u32::from(context.sampled) | SpanFlags::ContextHasIsRemoteMask as u32,
        ..Link::default()
    }
}

fn nanoseconds(time: Timestamp) -> u64 {
    time.as_nanosecond().clamp(0, u64::MAX.into()) as u64
}

fn apply_limits(span: &mut otlp::Span, limits: SpanLimits) {
    /// Cuts `items` to the limit, and adds the number that it removed to `dropped`.
    fn cap<T>(items: &mut Vec<T>, limit: usize, dropped: &mut u32) {
        *dropped = dropped.saturating_add(items.drain(limit.min(items.len())..).count() as u32);
    }
    cap(&mut span.attributes, limits.attributes, &mut span.dropped_attributes_count);
    cap(&mut span.events, limits.events, &mut span.dropped_events_count);
    cap(&mut span.links, limits.links, &mut span.dropped_links_count);
    let of_events = span.events.iter_mut().flat_map(|event| &mut event.attributes);
    for value in span.attributes.iter_mut().chain(of_events).flat_map(|pair| &mut pair.value) {
        shorten_texts(value, limits.attribute_bytes);
    }
}

fn shorten_texts(value: &mut AnyValue, limit: usize) {
    match &mut value.value {
        Some(any_value::Value::StringValue(text)) => {
            if let Cow::Owned(shortened) = shorten(text, limit) {
                *text = shortened;
            }
        }
        Some(any_value::Value::ArrayValue(list)) => {
            for value in &mut list.values {
                shorten_texts(value, limit);
            }
        }
        _ => {}
    }
}
