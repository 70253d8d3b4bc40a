//! Watches a wrapped server's process, to tell whether its exit is a failure.

use std::mem::take;

use super::context::Context;
use crate::event::position::{SpanKey, SpanPosition};
use crate::event::{Event, Problem, ServerFailure};
use crate::record::Exit;
use crate::record::message::{Message, Side};
use crate::stack_trace::last_words;
use crate::text::clip;
use crate::wire::traceparent::TraceContext;

/// How much of the end of stderr is kept.
const MAX_STDERR_BYTES: usize = 16 << 10;
/// How much of its error a finding quotes.
const MAX_QUOTED_BYTES: usize = 200;

#[derive(Default)]
pub struct ServerProcess {
    pub has_answered: bool,
    /// The end of its stderr, if content is captured.
    pub stderr: String,
}

impl ServerProcess {
    pub fn handle_message(&mut self, message: &Message) {
        self.has_answered |= message.from == Side::Server && message.kind.is_response();
    }

    pub fn handle_stderr(&mut self, line: &str) {
        self.stderr.extend([line, "\n"]);
        let excess = self.stderr.len().saturating_sub(MAX_STDERR_BYTES);
        self.stderr.drain(..self.stderr.ceil_char_boundary(excess));
    }

    /// Whether the exit is a failure. Even an exit with code 0 is one, if the server answered
    /// nothing and its input was still open.
    pub fn has_failed(&self, exit: &Exit) -> bool {
        let left_early = !self.has_answered && !exit.input_ended;
        exit.is_of_child() && !exit.requested && (exit.code != Some(0) || left_early)
    }

    pub fn report_failure(&mut self, cx: &mut Context, exit: Exit, session: Option<&TraceContext>) {
        let mut position = SpanPosition::root(&cx.header, cx.span_key(SpanKey::MESSAGE), None);
        if let Some(session) = session {
            position.move_under_session(session, false);
        }
        let mut problem = if exit.error.is_some() { Problem::CouldNotStart } else { Problem::Died };
        let mut failure = ServerFailure {
            time: cx.now,
            findings: cx.take_unattached(&position),
            position,
            exit,
            before_handshake: !self.has_answered,
            stderr: Some(take(&mut self.stderr)).filter(|text| !text.is_empty()),
        };
        let mut evidence = failure.describe();
        if let Some(line) = failure.stderr.as_deref().and_then(last_words) {
            evidence += &format!("; its stderr says: {}", clip(&line, MAX_QUOTED_BYTES));
            problem = Problem::Crashed;
        }
        failure.findings.push(cx.report_on_span(&failure.position, None, problem, evidence));
        cx.emit(Event::ServerFailed(Box::new(failure)));
    }
}
