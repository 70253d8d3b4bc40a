//! Gives an API call its parent, from the MCP calls that are in flight.

use crate::analysis::context::Context;
use crate::event::Opening;
use crate::event::api::Callers;
use crate::event::position::{SpanKey, SpanPosition};
use crate::wire::traceparent::TraceContext;

/// The most calls in flight that an API call is linked to, or that a log entry is given to.
pub const MAX_CALLERS: usize = 128;

pub struct InFlight<'a> {
    pub calls: Vec<&'a Opening>,
    /// The session's span, under `--trace-per session`.
    pub session: Option<TraceContext>,
}

impl InFlight<'_> {
    pub fn callers(&self) -> Callers {
        let mut tools = self.calls.iter().map(|call| call.request.tool.as_ref());
        let first = tools.next().flatten();
        Callers {
            spans: self.calls.iter().map(|call| call.position.own.span).collect(),
            tool: if tools.all(|tool| tool == first) { first.cloned() } else { None },
        }
    }

    /// With several calls in flight, the span links to all of them and is the child of none.
    pub fn position(&self, cx: &Context) -> SpanPosition {
        let key = cx.span_key(SpanKey::MESSAGE);
        if let [only] = self.calls[..] {
            return SpanPosition::under(&only.position.own, &cx.header, key);
        }
        let mut position = SpanPosition::root(&cx.header, key, None);
        position.links.extend(self.calls.iter().map(|call| call.position.own.clone()));
        if let Some(session) = &self.session {
            position.move_under_session(session, false);
        }
        position
    }
}
