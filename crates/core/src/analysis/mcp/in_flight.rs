//! Hands the server's API calls and logs to `inside`, together with the calls that are in flight.

use jiff::Timestamp;

use super::requests::{By, LISTEN, Requests};
use super::state::Mcp;
use super::tasks::Tasks;
use crate::analysis::context::Context;
use crate::analysis::inside::{InFlight, MAX_CALLERS};
use crate::event::Opening;
use crate::record::message::Message;
use crate::record::{Body, Entry};
use crate::stack_trace::begins_error;

impl Mcp {
    /// Handles a record of a wrapped server's own traffic.
    pub fn handle_api_record(&mut self, cx: &mut Context, entry: Entry, body: Option<&Body>) {
        let session = self.stdio_session_span().cloned();
        let in_flight =
            InFlight { calls: calls_at_work(&self.requests, &self.tasks, None), session };
        let api_calls = &mut self.operations.api_calls;
        match entry {
            Entry::ApiStart(start) => api_calls.handle_start(cx, *start, body, &in_flight),
            Entry::ApiProgress(progress) => api_calls.handle_progress(cx, &progress, &in_flight),
            Entry::ModelRequest(request) => {
                api_calls.handle_model_request(cx, request, body, &in_flight)
            }
            Entry::ModelResponse(response) => api_calls.handle_model_response(cx, *response, body),
            _ => {}
        }
    }

    /// A call that has ended gets a line only if no call is in flight, or if it failed and the line is an error.
    pub fn handle_stderr(&mut self, cx: &mut Context, time: Timestamp, line: &str) {
        let line = line.trim_end_matches('\r');
        if self.operations.logs.continue_entry(time, line) {
            return;
        }
        let mut calls = calls_at_work(&self.requests, &self.tasks, None);
        let (is_idle, is_error) = (calls.is_empty(), begins_error(line));
        let ended = || self.operations.awaiting_logs.at(time);
        let failed = ended().filter(|call| is_error && call.ending.outcome.is_failure());
        // A failed call that has logged its error already does not get a second one.
        let unexplained =
            |call: &&Opening| self.operations.logs.lacks_error(call.position.own.span);
        calls.extend(failed.map(|call| &call.opening).filter(unexplained));
        if is_idle && calls.is_empty() {
            calls.extend(ended().last().map(|call| &call.opening));
        }
        let calls = calls.into_iter().map(|call| call.position.own.clone()).collect();
        self.operations.logs.begin_entry(cx, time, line, calls);
    }

    pub(super) fn handle_log_message(
        &mut self,
        cx: &mut Context,
        message: &Message,
        body: Option<&Body>,
    ) {
        let Some(body) = body else { return };
        let on_exchange =
            message.exchange().into_iter().flat_map(|id| self.requests.find(By::Exchange(id)));
        let awaited = on_exchange.filter(|open| open.method() != LISTEN).take(MAX_CALLERS);
        let mut calls: Vec<_> = awaited.map(|open| &open.opening).collect();
        if calls.is_empty() && message.has_one_client() {
            calls = calls_at_work(&self.requests, &self.tasks, message.session.as_deref());
        }
        let calls = calls.into_iter().map(|call| call.position.own.clone()).collect();
        self.operations.logs.add_message(cx, body, calls);
    }
}

/// The requests and tasks of `session` that the server is working on.
fn calls_at_work<'a>(
    requests: &'a Requests,
    tasks: &'a Tasks,
    session: Option<&'a str>,
) -> Vec<&'a Opening> {
    let tasks = tasks
        .working()
        .filter(|task| task.request.asks_for_work() && task.request.session.as_deref() == session);
    requests
        .find(By::Working(session))
        .map(|open| &open.opening)
        .chain(tasks)
        .take(MAX_CALLERS)
        .collect()
}
