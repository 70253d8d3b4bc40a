//! A request or a connection of the server's that has not ended.
//!
//! A request has one activity, and so one span. A connection has one for each MCP call that uses it.

use jiff::Timestamp;

use super::callers::InFlight;
use super::ledger::{Answer, Certainty, Ledgers, Wait};
use crate::analysis::context::Context;
use crate::analysis::storable::mirrored;
use crate::event::api::{Activity, ApiCall};
use crate::event::{Cause, Ending, Event, Outcome, Party};
use crate::record::CloseReason;
use crate::record::api::{ApiProgress, ApiStart, MAX_HOUSEKEEPING_BYTES};

pub struct OpenApiCall {
    /// The number of the record that began it.
    pub seq: u64,
    pub target: ApiStart,
    pub path: Option<String>,
    /// This is `None` while a connection lies idle between calls.
    pub current: Option<OpenActivity>,
}

pub struct OpenActivity {
    pub activity: Activity,
    /// The time up to which its waits are in the ledgers.
    last_byte: Timestamp,
    pub awaits_answer: bool,
    hung_up: Option<Timestamp>,
}

mirrored!(struct OpenApiCall { seq, target, path, current });
mirrored!(struct OpenActivity { activity, last_byte, awaits_answer, hung_up });

impl OpenActivity {
    pub fn new(cx: &Context, in_flight: &InFlight, began: Timestamp, is_reused: bool) -> Self {
        let (position, callers) = (in_flight.position(cx), in_flight.callers());
        let activity =
            Activity { began, position, callers, is_reused, sent: 0, received: 0, status: None };
        Self { activity, last_byte: began, awaits_answer: !is_reused, hung_up: None }
    }

    fn add_wait(&self, host: &str, ended: Timestamp, certainty: Certainty, ledgers: &mut Ledgers) {
        if self.last_byte < ended {
            let wait = Wait { host: host.into(), began: self.last_byte, ended, certainty };
            ledgers.add_wait(&self.activity.callers, wait);
        }
    }
}

impl OpenApiCall {
    pub fn is_connection(&self) -> bool {
        self.target.request.is_none()
    }

    /// Whether `progress` needs a new activity, because other calls than before have begun to use the connection.
    pub fn changes_hands(&self, progress: &ApiProgress, in_flight: &InFlight) -> bool {
        let is_closing = progress.hung_up || progress.end.is_some();
        let is_tiny = progress.sent.max(progress.received) <= MAX_HOUSEKEEPING_BYTES;
        if !self.is_connection() || is_tiny && (is_closing || in_flight.calls.is_empty()) {
            return false;
        }
        // What arrives is the answer to what was last sent, whichever calls have begun or ended since.
        self.current.as_ref().is_none_or(|current| {
            let is_in_flight =
                |span: &_| in_flight.calls.iter().any(|call| call.position.own.span == *span);
            let spans = &current.activity.callers.spans;
            progress.sent > 0
                && (spans.len() != in_flight.calls.len() || !spans.iter().all(is_in_flight))
        })
    }

    pub fn advance(&mut self, progress: &ApiProgress, now: Timestamp, ledgers: &mut Ledgers) {
        let is_connection = self.is_connection();
        let (Some(current), host) = (&mut self.current, &self.target.host) else { return };
        let activity = &mut current.activity;
        activity.sent = activity.sent.saturating_add(progress.sent);
        activity.received = activity.received.saturating_add(progress.received);
        if let Some(status) = progress.status {
            activity.status = Some(status);
            let (asked, is_rate_limit) = (activity.began, progress.rate_limited);
            ledgers.add_answer(
                &activity.callers,
                Answer { host, asked, time: now, status, is_rate_limit },
            );
        }
        if let Some((first, last)) = progress.first_byte.zip(progress.last_byte) {
            // The time before the server sends again is its own, unless it was still waiting.
            if progress.sent > 0 && !current.awaits_answer {
                current.last_byte = first;
            }
            current.add_wait(host, last, Certainty::Certain, ledgers);
            current.last_byte = last;
            current.awaits_answer = is_connection && progress.awaits_answer;
        }
        if progress.hung_up {
            current.hung_up = Some(now);
        }
    }

    /// Puts the time since the last byte in the ledgers.
    pub fn settle(&mut self, now: Timestamp, ledgers: &mut Ledgers) {
        let Some(current) = &mut self.current else { return };
        let until = current.hung_up.unwrap_or(now);
        if current.awaits_answer {
            current.add_wait(&self.target.host, until, Certainty::Certain, ledgers);
            current.last_byte = until.max(current.last_byte);
        } else {
            current.add_wait(&self.target.host, until, Certainty::IfFailed, ledgers);
        }
    }

    /// Ends the current activity. `end` says how the request or connection ended, if it has.
    pub fn end_activity(
        &mut self,
        cx: &mut Context,
        end: Option<&ApiProgress>,
        ledgers: &mut Ledgers,
    ) {
        self.settle(cx.now, ledgers);
        let Some(current) = self.current.take() else { return };
        let (how, detail) = end.map_or((None, None), |end| (end.end, end.detail.as_deref()));
        // An opened connection's requests have spans of their own.
        if how != Some(CloseReason::Opened) {
            let ending = self.ending(&current, how, detail, cx.now);
            cx.emit(self.event(current.activity, ending));
        }
    }

    pub fn event(&self, activity: Activity, ending: Ending) -> Event {
        Event::Api(Box::new(ApiCall {
            target: self.target.clone(),
            path: self.path.clone(),
            activity,
            ending,
        }))
    }

    /// In the causes, the client is the wrapped server, and the server is its API.
    fn ending(
        &self,
        current: &OpenActivity,
        how: Option<CloseReason>,
        detail: Option<&str>,
        now: Timestamp,
    ) -> Ending {
        let failure = |name: Option<&str>, text: String, status| {
            let cause = Cause { text, name: name.map(Into::into), by: Some(Party::Server), status };
            Ending { cause: Some(cause), ..Ending::new(now, Outcome::Error) }
        };
        let (status, detail) = (current.activity.status, detail.unwrap_or("no reason was given"));
        let last = current.hung_up.map_or(current.last_byte, |time| time.max(current.last_byte));
        match (status, how) {
            (Some(code @ 400..), _) => {
                failure(None, format!("the API answered HTTP {code}"), status)
            }
            (_, Some(CloseReason::Unreachable)) => failure(
                Some("unreachable"),
                format!("the API could not be reached: {detail}"),
                None,
            ),
            (_, Some(CloseReason::Broken)) => failure(
                Some("connection_broken"),
                format!("the connection broke: {detail}"),
                status,
            ),
            (None, _) if !self.is_connection() => {
                Ending::unanswered(now, "the server stopped waiting for its API", Party::Client)
            }
            // A connection's content is unknown, so silence alone does not make it a failure.
            _ => Ending::new(last, Outcome::Ok),
        }
    }
}
