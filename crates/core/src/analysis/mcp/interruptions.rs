//! Deals with the requests that are left open by a closed exchange, a gap or the end of a session.

use jiff::SignedDuration;

use super::probes;
use super::requests::By;
use super::state::Mcp;
use crate::analysis::context::Context;
use crate::analysis::exchange_end::ending_of;
use crate::event::{Ending, Outcome, Party, Problem};
use crate::record::{CloseReason, ExchangeEnd, Gap, GapReason, Resume, SessionEnd};
use crate::text::counted;

/// How long a request stays open when its response may come on another stream, or may have been lost
/// in a gap.
const UNCERTAIN_WAIT: SignedDuration = SignedDuration::from_mins(10);
/// The most requests that stay open after a gap. Each gap of a long overload adds some that will never
/// be answered, and every new segment would have to repeat them all.
const MAX_UNCERTAIN: usize = 1000;
/// How long a request stays open after its client hung up, in case a cancellation follows.
const CANCELLATION_WAIT: SignedDuration = SignedDuration::from_millis(500);
/// From this revision of MCP on, a client cancels a request by closing its stream.
const STATELESS_REVISION: &str = "2026-07-28";

impl Mcp {
    pub fn handle_exchange_end(&mut self, cx: &mut Context, end: &ExchangeEnd) {
        let on_exchange = self.requests.all(By::Exchange(end.exchange));
        if on_exchange.is_empty()
            && let Some(status @ (401 | 403)) = end.status
        {
            let evidence =
                format!("the server answered a stream or notification with HTTP {status}");
            if !self.operations.checks.challenges.hold(cx, Some(end.exchange), &evidence) {
                cx.report(Problem::Refused, evidence);
            }
        }
        for seq in on_exchange {
            let open = self.requests.get(seq);
            if open.is_notification() {
                self.end_notification(cx, seq, end);
                continue;
            }
            let is_stateless = open.opening.request.protocol.as_deref() >= Some(STATELESS_REVISION);
            let ending = ending_of(end, is_stateless, cx.now);
            let wait = match (ending.outcome, end.how) {
                _ if open.fallback.is_some() || is_stateless => None,
                (Outcome::Unanswered, _) if open.cancellation.is_some() => None,
                _ if end.resumable => Some(UNCERTAIN_WAIT),
                (Outcome::Unanswered, CloseReason::ClientLeft) => Some(CANCELLATION_WAIT),
                _ => probes::wait_after_refusal(&open.opening.request, end.status),
            };
            match wait {
                Some(wait) => self.requests.set_fallback(seq, cx.after(wait), ending),
                None => self.abandon(cx, seq, ending),
            }
        }
    }

    /// Moves a stream's requests to the exchange that resumes it, and waits for them again.
    pub fn handle_resume(&mut self, resume: &Resume) {
        for seq in self.requests.all(By::Exchange(resume.of)) {
            let Some(mut open) = self.requests.remove(seq) else { continue };
            if let Some(http) = &mut open.opening.request.http {
                http.exchange = resume.exchange;
            }
            open.fallback.take_if(|(_, ending)| {
                !matches!(ending.outcome, Outcome::Cancelled | Outcome::Unobserved)
            });
            self.requests.insert(open);
        }
    }

    /// A request whose response may have been in the gap ends as `unobserved`, unless the response
    /// still comes.
    pub fn handle_gap(&mut self, cx: &mut Context, gap: &Gap) {
        let problem = Problem::Gap { bytes: gap.bytes, calls: gap.calls };
        let why = match gap.reason {
            // The analysis saw this traffic, and the segment's opening holds the state that it left.
            GapReason::Unrecorded => {
                let messages = counted(gap.messages.unwrap_or_default(), "message");
                let evidence = format!("the recording lacks {messages} that could not be written");
                return cx.report(problem, evidence);
            }
            GapReason::Overload => "because it fell behind the traffic",
            GapReason::Undecodable => "because it could not decode them",
            GapReason::InternalError => "because of an internal error",
            GapReason::Unknown => "for a reason that only a newer toolspan can read",
        };
        self.had_gap = true;
        self.operations.checks.mark_catalog_incomplete();
        let mut unread = counted(gap.bytes, "byte");
        if gap.calls > 0 {
            unread = format!("{} in {unread}", counted(gap.calls, "call"));
        }
        cx.report(problem, format!("toolspan did not read {unread}, {why}"));
        let ending = Ending::unobserved(cx.now, "toolspan missed some traffic");
        let mut uncertain = self.requests_affected_by(gap);
        uncertain.retain(|seq| {
            let fallback = self.requests.get(*seq).fallback.as_ref();
            fallback.is_none_or(|(_, ending)| ending.outcome == Outcome::Unobserved)
        });
        let (surplus, newest) = uncertain.split_at(uncertain.len().saturating_sub(MAX_UNCERTAIN));
        for &seq in surplus {
            self.abandon(cx, seq, ending.clone());
        }
        for &seq in newest {
            if self.requests.get(seq).fallback.is_none() {
                self.requests.set_fallback(seq, cx.after(UNCERTAIN_WAIT), ending.clone());
            }
        }
    }

    fn requests_affected_by(&self, gap: &Gap) -> Vec<u64> {
        let Some(exchange) = gap.exchange else {
            return self.requests.iter().map(|open| open.seq).collect();
        };
        match (self.requests.all(By::Exchange(exchange)), &gap.session) {
            // A stream that has no requests of its own can carry any response of its session.
            (none, Some(session)) if none.is_empty() => self.requests.all(By::Session(session)),
            (on_exchange, _) => on_exchange,
        }
    }

    pub fn handle_session_end(&mut self, cx: &mut Context, SessionEnd { session, by }: SessionEnd) {
        let text = format!("the {} ended the session", by.name());
        let ending = Ending::because(cx.now, Outcome::Unanswered, text, Party::of(by));
        for seq in self.requests.all(By::Session(&session)) {
            self.abandon(cx, seq, ending.clone());
        }
        self.tasks.end_session(cx, &mut self.operations, &session, &ending);
        self.rounds.end_session(cx, &mut self.operations, &session, &ending);
        self.operations.sessions.end(cx, Some(session));
    }
}
