//! Gives each span its ids and its parent.
//!
//! Ids are derived from the recording's seed, so a recording that is read again gives the same ids.

use serde::{Deserialize, Serialize};

use crate::ids::{SpanId, TraceId};
use crate::record::header::{Header, TracePer};
use crate::record::message::Message;
use crate::wire::traceparent::TraceContext;

/// Where a span is in its trace.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SpanPosition {
    pub own: TraceContext,
    pub parent: Option<SpanId>,
    pub parent_is_remote: bool,
    pub links: Vec<TraceContext>,
    /// The number of the record that opened the span.
    pub seq: u64,
}

/// Names one span of a recording, so that its ids can be derived.
#[derive(Clone, Copy)]
pub struct SpanKey {
    /// The number of the record that opened the span.
    pub seq: u64,
    /// Tells apart the spans that one record opens. Kinds of span share an index if no record opens
    /// both. Changing a value would change existing ids.
    pub index: u32,
}

impl SpanKey {
    pub const MESSAGE: u32 = 0;
    pub const SESSION: u32 = 1;
    pub const AGENT: u32 = 1;
    pub const UNATTACHED_FINDINGS: u32 = 2;
    pub const TASK: u32 = 2;
    pub const FIRST_INPUT: u32 = 3;

    /// The trace id is used only if the span has no parent.
    fn ids(self, header: &Header) -> (TraceId, SpanId) {
        let bytes: [u8; 24] =
            header.seed.derive(&[&self.seq.to_le_bytes(), &self.index.to_le_bytes()]);
        let trace = TraceId(std::array::from_fn(|at| bytes[at]));
        (trace, SpanId(std::array::from_fn(|at| bytes[16 + at])))
    }
}

/// The trace that holds a whole session, under `--trace-per session`.
pub fn session_trace(header: &Header, session: Option<&str>) -> Option<TraceId> {
    (header.spans.trace_per == TracePer::Session)
        .then(|| header.seed.derive(&[b"session", session.unwrap_or_default().as_bytes()]))
}

/// The context of a new span. It is in the trace of its `remote` parent, or else in `trace`.
pub fn context(
    header: &Header,
    remote: Option<&TraceContext>,
    trace: TraceId,
    span: SpanId,
) -> TraceContext {
    let trace = remote.map_or(trace, |parent| parent.trace);
    let sampled = header.spans.sampler.keeps(trace, remote.map(|parent| parent.sampled));
    TraceContext { trace, span, sampled, state: remote.and_then(|parent| parent.state.clone()) }
}

impl SpanPosition {
    pub fn root(header: &Header, key: SpanKey, trace: Option<TraceId>) -> Self {
        let (own_trace, span) = key.ids(header);
        let own = context(header, None, trace.unwrap_or(own_trace), span);
        Self { own, parent: None, parent_is_remote: false, links: Vec::new(), seq: key.seq }
    }

    /// A child of the host's own span if the host sent one, and otherwise a root.
    pub fn under_remote(remote: Option<&TraceContext>, header: &Header, key: SpanKey) -> Self {
        let remote = if header.spans.ignore_parents { None } else { remote };
        let (trace, span) = key.ids(header);
        Self {
            own: context(header, remote, trace, span),
            parent: remote.map(|remote| remote.span),
            parent_is_remote: remote.is_some(),
            links: Vec::new(),
            seq: key.seq,
        }
    }

    pub fn under(parent: &TraceContext, header: &Header, key: SpanKey) -> Self {
        Self {
            own: TraceContext { span: key.ids(header).1, ..parent.clone() },
            parent: Some(parent.span),
            parent_is_remote: false,
            links: Vec::new(),
            seq: key.seq,
        }
    }

    /// A message has up to three possible parents: the context in its `_meta`, the one in its HTTP
    /// headers, and the `related` span. The first that is present is the parent, and the others
    /// become links.
    pub fn of_message(
        header: &Header,
        seq: u64,
        message: &Message,
        related: Option<&TraceContext>,
    ) -> Self {
        let (trace, span) = SpanKey { seq, index: SpanKey::MESSAGE }.ids(header);
        let sent = if header.spans.ignore_parents { [None; 2] } else { message.sent_parents() };
        let mut remotes = sent.into_iter().flatten();
        let remote = remotes.next();
        let own = match (&message.propagated, remote, related) {
            (Some(propagated), ..) => propagated.clone(),
            (_, None, Some(related)) => TraceContext { span, ..related.clone() },
            _ => context(header, remote, trace, span),
        };
        let parent =
            remote.or(related).filter(|parent| parent.trace == own.trace).map(|parent| parent.span);
        let links =
            remotes.chain(related).filter(|other| Some(other.span) != parent).cloned().collect();
        let is_joined =
            parent.is_some() && parent == message.joined.as_ref().map(|joined| joined.span.span);
        Self { own, parent, parent_is_remote: remote.is_some() || is_joined, links, seq }
    }

    /// Makes the session's span the parent, if there is no other.
    ///
    /// A span whose context was propagated to the server cannot move to another trace.
    pub fn move_under_session(&mut self, session: &TraceContext, was_propagated: bool) {
        if self.parent.is_none() && (!was_propagated || self.own.trace == session.trace) {
            self.own = TraceContext { span: self.own.span, ..session.clone() };
            self.parent = Some(session.span);
        }
    }
}
