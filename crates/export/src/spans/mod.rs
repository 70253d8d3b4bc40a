//! Builds the span of each event, with its recorded times and ids.
//!
//! The spans never pass through an SDK tracer, so the sampler and the span limits are applied here.

pub(crate) mod agent;
pub(crate) mod api;
mod attributes;
mod context;
mod empty;
mod oauth;
pub(crate) mod operation;

use std::borrow::Cow;

use opentelemetry::trace::{self, Status};
use opentelemetry::{Array, KeyValue, StringValue, Value};
use opentelemetry_sdk::trace::SpanData;
use toolspan_core::event::position::SpanPosition;
use toolspan_core::event::{Event, Finding, ServerFailure, SessionSummary};
use toolspan_core::ids;
use toolspan_core::record::OwnSpan;
use toolspan_core::record::header::{Header, SpanLimits, Target};
use toolspan_core::time::system_time;
use toolspan_core::wire::shorten::shorten;
use toolspan_core::wire::traceparent::TraceContext;

pub(crate) use self::attributes::Attributes;
use self::empty::empty_span;
use crate::names;

/// Whether the event has a span that the sampler keeps.
pub fn has_span(header: &Header, event: &Event) -> bool {
    match event {
        Event::Own(span) => header.spans.sampler.keeps(span.trace, None),
        _ => event.position().is_some_and(|position| position.own.sampled),
    }
}

pub fn trace_of(event: &Event) -> Option<ids::TraceId> {
    match event {
        Event::Own(span) => Some(span.trace),
        _ => event.position().map(|position| position.own.trace),
    }
}

/// The event's span, if it has one that the sampler keeps.
pub fn span_of(header: &Header, event: &Event) -> Option<SpanData> {
    if has_span(header, event) { unsampled_span_of(header, event) } else { None }
}

/// The event's span, whether or not the sampler keeps it.
pub fn unsampled_span_of(header: &Header, event: &Event) -> Option<SpanData> {
    let mut span = match event {
        Event::Operation(operation) => operation::span(header, operation),
        Event::SessionEnded(session) => session_span(header, session)?,
        Event::ServerFailed(failure) => failure_span(header, failure),
        Event::Agent(run) => agent::run_span(header, run),
        Event::Model(call) => agent::model_span(header, call),
        Event::Tool(call) => agent::tool_span(header, call),
        Event::OAuth(step) => oauth::span(step),
        Event::Api(call) => api::span(call),
        Event::Own(span) => own_span(span),
        Event::UnattachedFindings(findings) => {
            empty_span("findings", &findings.position, findings.time, findings.time)
        }
        Event::PendingToolCall(_) | Event::Listing(_) | Event::Finding(_) => return None,
    };
    if event.ends_before_it_begins() {
        span.attributes.push(KeyValue::new(names::DURATION_UNKNOWN, true));
    }
    // Findings go first, so that the limit on events drops progress events instead.
    span.events.events.splice(..0, event.findings().iter().map(finding_event));
    apply_limits(&mut span, header.spans.limits);
    Some(span)
}

fn session_span(header: &Header, session: &SessionSummary) -> Option<SpanData> {
    let mut attributes = Attributes::default();
    attributes.text(names::SESSION_ID, session.id.as_deref());
    attributes.text(names::PROTOCOL_VERSION, session.handshake.protocol.as_deref());
    attributes.transport(header);
    attributes.peers(&session.handshake);
    let span = empty_span(
        format!("session {}", header.server),
        session.position.as_ref()?,
        session.began,
        session.ended,
    );
    Some(SpanData { attributes: attributes.0, ..span })
}

fn failure_span(header: &Header, failure: &ServerFailure) -> SpanData {
    let ServerFailure { time, position, exit, stderr, .. } = failure;
    let mut attributes = Attributes::default();
    attributes.set(
        names::ERROR_TYPE,
        if exit.error.is_some() { "start_failed" } else { "server_exited" },
    );
    if let Target::Command(command) = &header.target {
        attributes.list(names::COMMAND_ARGS, command);
    }
    if let Some(code) = exit.code {
        attributes.set(names::EXIT_CODE, i64::from(code));
    }
    if let Some(signal) = exit.signal {
        attributes.set(names::EXIT_SIGNAL, i64::from(signal));
    }
    attributes.text(names::STDERR, stderr.as_deref());
    let (start, status) = (failure.began(header), Status::error(failure.describe()));
    SpanData {
        attributes: attributes.0,
        status,
        ..empty_span("server failed", position, start, *time)
    }
}

fn finding_event(finding: &Finding) -> trace::Event {
    let mut attributes = Attributes::default();
    attributes.set(names::FINDING_KIND, finding.problem.kind().name());
    attributes.text(names::FINDING_MESSAGE, Some(&finding.evidence));
    attributes.set(names::FINDING_ADVICE, finding.problem.advice());
    if finding.problem.is_inferred() {
        attributes.set(names::FINDING_INFERRED, true);
    }
    trace::Event::new(names::FINDING_EVENT, system_time(finding.time), attributes.0, 0)
}

fn own_span(span: &OwnSpan) -> SpanData {
    let own = TraceContext { trace: span.trace, span: span.span, sampled: true, state: None };
    let position = SpanPosition {
        own,
        parent: span.parent,
        parent_is_remote: false,
        links: Vec::new(),
        seq: 0,
    };
    SpanData {
        attributes: span
            .attributes
            .iter()
            .map(|(name, value)| KeyValue::new(name.clone(), value.clone()))
            .collect(),
        status: span.error.clone().map_or(Status::Unset, Status::error),
        ..empty_span(span.name.clone(), &position, span.began, span.ended)
    }
}

fn apply_limits(span: &mut SpanData, limits: SpanLimits) {
    /// Cuts `items` to the limit, and gives the number that it removed.
    fn cap<T>(items: &mut Vec<T>, limit: usize) -> u32 {
        items.drain(limit.min(items.len())..).count() as u32
    }
    span.dropped_attributes_count += cap(&mut span.attributes, limits.attributes);
    span.events.dropped_count =
        span.events.dropped_count.saturating_add(cap(&mut span.events.events, limits.events));
    span.links.dropped_count += cap(&mut span.links.links, limits.links);
    let fit = |text: &mut StringValue| {
        if let Cow::Owned(shortened) = shorten(text.as_str(), limits.attribute_bytes) {
            *text = shortened.into();
        }
    };
    let of_events = span.events.events.iter_mut().flat_map(|event| &mut event.attributes);
    for attribute in span.attributes.iter_mut().chain(of_events) {
        match &mut attribute.value {
            Value::String(text) => fit(text),
            Value::Array(Array::String(texts)) => texts.iter_mut().for_each(fit),
            _ => {}
        }
    }
}
