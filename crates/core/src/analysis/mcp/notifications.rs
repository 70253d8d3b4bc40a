//! Pairs each notification with the request or task that it is about.
//!
//! A notification that is posted over HTTP waits among the open requests until its status is known.

use jiff::SignedDuration;

use super::requests::{By, LISTEN, OpenRequest};
use super::state::Mcp;
use crate::analysis::context::Context;
use crate::analysis::exchange_end::ending_of;
use crate::event::{Ending, OperationKind, Outcome, Party};
use crate::record::message::{Message, Side};
use crate::record::{Body, ExchangeEnd};
use crate::wire::jsonrpc::RequestId;
use crate::wire::traceparent::TraceContext;

/// A cancelled call's span is held back this long, in case its result was already on the way.
const LATE_RESULT_WAIT: SignedDuration = SignedDuration::from_millis(500);
/// How long a posted notification waits for its status. It is longer than the wait for a connection.
pub const STATUS_WAIT: SignedDuration = SignedDuration::from_secs(15);
/// The most requests that one cancellation with no session is noted on.
const MAX_CANDIDATES: usize = 64;

impl Mcp {
    pub(super) fn handle_notification(
        &mut self,
        cx: &mut Context,
        mut notification: Box<Message>,
        body: Option<&Body>,
    ) {
        self.operations.sessions.note(cx, &notification);
        if notification.method() == "notifications/tools/list_changed" {
            self.operations.checks.mark_catalog_incomplete();
        }
        let related = match notification.method() {
            "notifications/message" => return self.handle_log_message(cx, &notification, body),
            "notifications/progress" => return self.handle_progress(cx, *notification),
            "notifications/cancelled" => self.handle_cancellation(cx, &notification),
            _ => (self.tasks.handle_message(cx, &mut self.operations, &mut notification, body))
                .or_else(|| self.request_that_caused(&notification)),
        };
        let opening = self.opening(cx, notification, body, related.as_ref());
        let ending = Ending::new(opening.time, Outcome::Ok);
        if opening.request.awaits_status {
            let fallback = Some((cx.after(STATUS_WAIT), Box::new(ending)));
            self.requests.insert(OpenRequest { fallback, ..OpenRequest::new(cx.seq, opening) });
        } else {
            self.operations.end(cx, OperationKind::Notification, opening, ending);
        }
    }

    /// Ends a posted notification. It has failed only if its exchange has.
    pub(super) fn end_notification(&mut self, cx: &mut Context, seq: u64, end: &ExchangeEnd) {
        let ending = ending_of(end, false, cx.now);
        let fallback = &self.requests.get(seq).fallback;
        let has_response = fallback.as_ref().is_some_and(|(_, ending)| ending.response.is_some());
        if end.status.is_some_and(|status| status >= 300) && !has_response {
            self.requests.set_fallback(seq, cx.now, ending.clone());
        }
        self.abandon(cx, seq, ending);
    }

    fn handle_progress(&mut self, cx: &Context, mut notification: Message) {
        let (Some(token), Some(step)) = (notification.progress_token, notification.progress.take())
        else {
            return;
        };
        let mut open = notification.exchange().and_then(|exchange| {
            let mut on_exchange = self.requests.find(By::Exchange(exchange));
            on_exchange.find(|open| open.opening.request.progress_token == Some(token))
        });
        if open.is_none() && notification.has_one_client() {
            let (session, requester) = (notification.session.as_deref(), notification.from.other());
            open = self.requests.find(By::ProgressToken(session, requester, token)).next();
        }
        match open {
            Some(open) if open.is_cancelled() => {}
            Some(open) => self.requests.add_progress(cx, open.seq, *step),
            None => self.tasks.add_progress(cx, &notification, *step),
        }
    }

    /// Schedules the cancelled request to end, and gives its span.
    fn handle_cancellation(
        &mut self,
        cx: &Context,
        cancellation: &Message,
    ) -> Option<TraceContext> {
        let (session, id) = (cancellation.session.as_deref(), cancellation.cancels.as_ref()?);
        let reason = cancellation.reason.as_deref().unwrap_or("cancelled");
        let by = Party::of(cancellation.from);
        let ending = Ending::because(cx.now, Outcome::Cancelled, reason, by);
        // A side cancels its own requests. A server can also end a subscription, by the client's id.
        let subscription = |key| self.requests.find(key).find(|open| open.method() == LISTEN);
        let open = if cancellation.has_one_client() {
            let own = self.requests.find(By::Id(session, cancellation.from, id)).next();
            own.or_else(|| subscription(By::Id(session, Side::Client, id)))?
        } else if let Some(open) = subscription(By::ExchangeAndId(cancellation.exchange()?, id)) {
            open
        } else {
            return self.cancel_without_session(cx, cancellation.from, id, &ending);
        };
        let span = open.opening.position.own.clone();
        if !open.is_cancelled() {
            self.requests.set_fallback(open.seq, cx.after(LATE_RESULT_WAIT), ending);
        }
        Some(span)
    }

    /// Without a session, many clients' requests can have this id. The one that was meant shows itself
    /// by going unanswered. Gives its span if there is only one candidate.
    fn cancel_without_session(
        &mut self,
        cx: &Context,
        from: Side,
        id: &RequestId,
        ending: &Ending,
    ) -> Option<TraceContext> {
        let candidates = self.requests.find(By::Id(None, from, id)).take(MAX_CANDIDATES);
        let candidates: Vec<_> = candidates.map(|open| open.seq).collect();
        for &seq in &candidates {
            self.requests.note_cancellation(seq, ending.clone());
        }
        let [seq] = candidates[..] else { return None };
        let open = self.requests.get(seq);
        let span = open.opening.position.own.clone();
        // Its stream has closed already, and nobody will resume it now.
        if open.fallback.as_ref().is_some_and(|(_, ending)| ending.outcome == Outcome::Unanswered) {
            self.requests.set_fallback(seq, cx.after(LATE_RESULT_WAIT), ending.clone());
        }
        Some(span)
    }
}
