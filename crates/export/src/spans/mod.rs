//! Builds the span of each event, with its recorded times and ids.
//!
//! The spans never pass through an SDK tracer, so the sampler and the span limits are applied here.

pub(crate) mod agent;
pub(crate) mod api;
mod attributes;
mod context;
mod oauth;
pub(crate) mod operation;
mod span;

use opentelemetry::KeyValue;
use opentelemetry_proto::tonic::trace::v1::span::Event as SpanEvent;
use toolspan_core::event::position::SpanPosition;
use toolspan_core::event::{Event, Finding, ServerFailure, SessionSummary};
use toolspan_core::ids;
use toolspan_core::record::OwnSpan;
use toolspan_core::record::header::{Header, Target};
use toolspan_core::wire::traceparent::TraceContext;

pub(crate) use self::attributes::{Attributes, pairs_in};
use self::span::{Span, span_event};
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

/// The event's span as OTLP's protobuf, if it has one that the sampler keeps.
pub fn span_of(header: &Header, event: &Event) -> Option<Vec<u8>> {
    if has_span(header, event) { encode_span(header, event) } else { None }
}

/// The attributes of the event's span, whether or not the sampler keeps it.
pub fn attributes_of(header: &Header, event: &Event) -> Option<Vec<KeyValue>> {
    Some(pairs_in(&encode_span(header, event)?))
}

fn encode_span(header: &Header, event: &Event) -> Option<Vec<u8>> {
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
        Event::UnattachedFindings(findings) => Span::new(
            "findings".into(),
            &findings.position,
            [findings.time; 2],
            Attributes::default(),
        ),
        Event::PendingToolCall(_) | Event::Listing(_) | Event::Finding(_) => return None,
    };
    span.attributes.flag(names::DURATION_UNKNOWN, event.ends_before_it_begins());
    // Findings go first, so that the limit on events drops progress events instead.
    span.fields.events.splice(..0, event.findings().iter().map(finding_event));
    Some(span.encode(header.spans.limits))
}

fn session_span(header: &Header, session: &SessionSummary) -> Option<Span> {
    let mut attributes = Attributes::default();
    attributes.text(names::SESSION_ID, session.id.as_deref());
    attributes.text(names::PROTOCOL_VERSION, session.handshake.protocol.as_deref());
    attributes.transport(header);
    attributes.peers(&session.handshake);
    let name = format!("session {}", header.server);
    Some(Span::new(name, session.position.as_ref()?, [session.began, session.ended], attributes))
}

fn failure_span(header: &Header, failure: &ServerFailure) -> Span {
    let ServerFailure { time, position, exit, stderr, .. } = failure;
    let mut attributes = Attributes::default();
    attributes.set(
        names::ERROR_TYPE,
        if exit.error.is_some() { "start_failed" } else { "server_exited" },
    );
    if let Target::Command(command) = &header.target {
        attributes.list(names::COMMAND_ARGS, command);
    }
    attributes.integer(names::EXIT_CODE, exit.code);
    attributes.integer(names::EXIT_SIGNAL, exit.signal);
    attributes.text(names::STDERR, stderr.as_deref());
    Span::new("server failed".into(), position, [failure.began(header), *time], attributes)
        .failed_with(Some(failure.describe()))
}

fn finding_event(finding: &Finding) -> SpanEvent {
    let mut attributes = Attributes::default();
    attributes.set(names::FINDING_KIND, finding.problem.kind().name());
    attributes.set(names::FINDING_MESSAGE, &finding.evidence);
    attributes.set(names::FINDING_ADVICE, finding.problem.advice());
    attributes.flag(names::FINDING_INFERRED, finding.problem.is_inferred());
    span_event(names::FINDING_EVENT, finding.time, &attributes)
}

fn own_span(span: &OwnSpan) -> Span {
    let own = TraceContext { trace: span.trace, span: span.span, sampled: true, state: None };
    let position = SpanPosition {
        own,
        parent: span.parent,
        parent_is_remote: false,
        links: Vec::new(),
        seq: 0,
    };
    let mut attributes = Attributes::default();
    for (name, value) in &span.attributes {
        attributes.set(name, value);
    }
    Span::new(span.name.clone(), &position, [span.began, span.ended], attributes)
        .failed_with(span.error.clone())
}
