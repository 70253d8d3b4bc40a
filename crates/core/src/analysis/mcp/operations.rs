//! Finishes MCP operations: adds the session's handshake and what happened inside, checks for findings, and emits the event.

use jiff::Timestamp;

use super::checks::Checks;
use super::probes::{DISCOVER, found_older_server};
use super::requests::LISTEN;
use super::sessions::Sessions;
use super::start_up::StartUp;
use crate::analysis::context::Context;
use crate::analysis::inside::{ApiCalls, AwaitingLogs, Logs};
use crate::event::{Ending, Event, Inside, Opening, Operation, OperationKind, Outcome, Party};
use crate::record::message::{Message, Side};

pub struct Operations {
    pub sessions: Sessions,
    pub checks: Checks,
    pub start_up: StartUp,
    pub api_calls: ApiCalls,
    pub logs: Logs,
    pub awaiting_logs: AwaitingLogs,
}

impl Operations {
    pub fn new() -> Self {
        Self {
            sessions: Sessions::new(),
            checks: Checks::new(),
            start_up: StartUp::default(),
            api_calls: ApiCalls::default(),
            logs: Logs::default(),
            awaiting_logs: AwaitingLogs::default(),
        }
    }

    pub fn end(&mut self, cx: &mut Context, kind: OperationKind, opening: Opening, ending: Ending) {
        let mut operation = self.assemble(kind, opening, ending);
        self.checks.check_ending(cx, &mut operation);
        if cx.header.spans.api_calls && operation.is_work() {
            operation.inside = self.api_calls.end_caller(cx, &operation);
        }
        if operation.response().is_some_and(|response| response.from == Side::Server) {
            operation.inside.start_up_began = self.start_up.end();
        }
        if cx.header.spans.reads_stderr && operation.is_work() {
            self.awaiting_logs.add(cx, operation);
        } else {
            self.emit(cx, operation);
        }
    }

    /// Emits the calls whose wait for late logs is over at `time`.
    pub fn stop_awaiting_logs(&mut self, cx: &mut Context, time: Timestamp) {
        while let Some(operation) = self.awaiting_logs.pop_due(time) {
            self.emit(cx, operation);
        }
    }

    /// Call this when new work begins. Further lines are more likely about that than about a call that went well.
    pub fn stop_awaiting_logs_of_successes(&mut self, cx: &mut Context) {
        while let Some(operation) = self.awaiting_logs.pop_unless_failed() {
            self.emit(cx, operation);
        }
    }

    fn emit(&mut self, cx: &mut Context, mut operation: Box<Operation>) {
        operation.inside.logs = self.logs.take(operation.opening.position.own.span);
        self.checks.check_result(cx, &mut operation);
        cx.emit(Event::Operation(operation));
    }

    pub fn end_request(&mut self, cx: &mut Context, opening: Opening, mut ending: Ending) {
        if is_routine(&opening.request, &ending) {
            ending.outcome = Outcome::Ok;
        }
        self.end(cx, OperationKind::Request, opening, ending);
    }

    pub fn assemble(
        &self,
        kind: OperationKind,
        opening: Opening,
        ending: Ending,
    ) -> Box<Operation> {
        let handshake = self.sessions.handshake_of(&opening, ending.response.as_deref());
        Box::new(Operation { kind, opening, ending, handshake, inside: Inside::default() })
    }
}

/// Whether an ending that looks like a failure is the normal one for this method.
fn is_routine(request: &Message, ending: &Ending) -> bool {
    match request.method() {
        LISTEN => matches!(ending.outcome, Outcome::Cancelled | Outcome::Unanswered),
        DISCOVER => found_older_server(request, ending),
        "tasks/get" | "tasks/result" => has_stopped_waiting(request, ending),
        _ => false,
    }
}

/// A client may stop waiting for a task at any time, and ask again later. The task goes on.
fn has_stopped_waiting(request: &Message, ending: &Ending) -> bool {
    let is_by_client = ending.cause.as_ref().is_some_and(|cause| cause.by == Some(Party::Client));
    let has_hung_up = ending.outcome == Outcome::Unanswered && request.http.is_some();
    ending.outcome == Outcome::Cancelled || is_by_client && has_hung_up
}
