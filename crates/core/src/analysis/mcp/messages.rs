//! Pairs each response with its request.

use super::notifications::STATUS_WAIT;
use super::probes::{self, FALLBACK_WAIT, INITIALIZE};
use super::requests::{By, LISTEN, OpenRequest};
use super::state::Mcp;
use crate::analysis::captured;
use crate::analysis::context::Context;
use crate::event::position::SpanPosition;
use crate::event::{Ending, Opening, Outcome, Problem};
use crate::record::message::{ErrorClass, Message, Peer, Side};
use crate::record::{Body, Gap, GapReason};
use crate::text::{clip, counted};
use crate::wire::jsonrpc::MessageKind;
use crate::wire::traceparent::TraceContext;

/// How much of a malformed line a finding quotes, if content is captured.
const MAX_QUOTED_BYTES: usize = 120;

impl Mcp {
    pub fn handle_message(&mut self, cx: &mut Context, message: Box<Message>, body: Option<&Body>) {
        match (message.kind, message.from) {
            (MessageKind::Unknown, _) | (_, Side::Unknown) => self.handle_unknown(cx, &message),
            (MessageKind::Request, _) => self.handle_request(cx, message, body),
            (MessageKind::Notification, _) => self.handle_notification(cx, message, body),
            (MessageKind::Result | MessageKind::Error, _) => {
                self.handle_response(cx, message, body);
            }
            (MessageKind::Invalid | MessageKind::Stray, _) => report_malformed(cx, &message, body),
        }
    }

    /// Treats a message that only a later version understands as a gap. It may be a response, so
    /// its request must not end as `unanswered`.
    fn handle_unknown(&mut self, cx: &mut Context, message: &Message) {
        let gap = Gap {
            exchange: message.exchange(),
            session: message.session.clone(),
            ..Gap::new(GapReason::Unknown, message.bytes)
        };
        self.handle_gap(cx, &gap);
    }

    fn handle_request(&mut self, cx: &mut Context, mut request: Box<Message>, body: Option<&Body>) {
        self.operations.sessions.note(cx, &request);
        self.operations.start_up.note_request(&request, cx.now);
        self.excuse_probes(cx, &request);
        if request.asks_for_work() {
            self.operations.stop_awaiting_logs_of_successes(cx);
        }
        let earlier = self.rounds.resume(cx, &mut self.operations, &mut request);
        let first_round = earlier.as_ref().map(|earlier| earlier.first.clone());
        let related = first_round
            .clone()
            .or_else(|| Some(request.joined.as_ref()?.span.clone()))
            .or_else(|| self.tasks.handle_message(cx, &mut self.operations, &mut request, None))
            .or_else(|| self.request_that_caused(&request));
        // Any inputs left here answer nothing, and would take memory while the request is open.
        request.round = None;
        let mut opening = self.opening(cx, request, body, related.as_ref());
        opening.earlier_rounds = earlier.map_or(0, |earlier| earlier.count);
        if let Some(twin) = self.request_with_same_id(&opening.request) {
            self.requests.mark_ambiguous(twin);
            opening.ambiguous = true;
            let evidence = format!(
                "the {} used {} for two requests in flight",
                opening.request.from.name(),
                id_of(&opening.request)
            );
            cx.report_on_call(&mut opening, Problem::ReusedId, evidence);
        }
        self.operations.checks.check_request(cx, &mut opening, &mut self.requests);
        self.requests.insert(OpenRequest { first_round, ..OpenRequest::new(cx.seq, opening) });
    }

    pub(super) fn opening(
        &self,
        cx: &Context,
        message: Box<Message>,
        body: Option<&Body>,
        related: Option<&TraceContext>,
    ) -> Opening {
        let mut position = SpanPosition::of_message(&cx.header, cx.seq, &message, related);
        self.operations.sessions.put_under_session(&mut position, &message);
        let content = body.and_then(|body| captured::arguments(&cx.header, &message, body));
        let recipient = self.recipient_of(&message);
        let time = message.began.unwrap_or(cx.now);
        Opening { content, recipient, ..Opening::new(time, position, message) }
    }

    /// Without a session, only the exchange says which client a server's message goes to.
    fn recipient_of(&self, message: &Message) -> Option<Box<Peer>> {
        if message.from != Side::Server || message.has_one_client() {
            return None;
        }
        let mut on_exchange = self.requests.find(By::Exchange(message.exchange()?));
        on_exchange.find_map(|open| open.opening.request.client_outside_session())
    }

    /// An open request whose response would look the same as the response to `request`.
    fn request_with_same_id(&self, request: &Message) -> Option<u64> {
        let id = request.id.as_ref()?;
        match request.exchange() {
            Some(exchange) if request.from == Side::Client => {
                self.requests.first(By::ExchangeAndId(exchange, id))
            }
            Some(_) if request.session.is_none() => None,
            _ => self.requests.first(By::Id(request.session.as_deref(), request.from, id)),
        }
    }

    /// If `request` is a client's fallback, the probe before it ends as `ok`.
    fn excuse_probes(&mut self, cx: &Context, request: &Message) {
        if request.method() != INITIALIZE || request.from != Side::Client {
            return;
        }
        if let Some(seq) = self.requests.first(By::Discovery(request.session.as_deref()))
            && request.has_one_client()
        {
            let ending = Ending::new(cx.now, Outcome::Ok);
            self.requests.set_fallback(seq, cx.after(FALLBACK_WAIT), ending);
        }
        // Only in HTTP+SSE is there a session before `initialize`.
        if request.session.is_some()
            && let Some(seq) = self.requests.first(By::RefusedHandshake)
            && let Some((_, refusal)) = self.requests.get(seq).fallback.clone()
        {
            self.requests.set_fallback(seq, cx.now, Ending { outcome: Outcome::Ok, ..*refusal });
        }
    }

    /// The span of the client's request that caused `message`. `None` unless there is exactly one
    /// candidate.
    pub(super) fn request_that_caused(&self, message: &Message) -> Option<TraceContext> {
        if message.from != Side::Server {
            return None;
        }
        let only = |key| {
            let mut candidates = self.requests.find(key).filter(|open| open.method() != LISTEN);
            match (candidates.next(), candidates.next()) {
                (Some(only), None) => Some(only.opening.position.own.clone()),
                _ => None,
            }
        };
        let asks_for_work =
            matches!(message.method(), "sampling/createMessage" | "elicitation/create");
        match message.exchange().and_then(|exchange| only(By::Exchange(exchange))) {
            None if asks_for_work && message.has_one_client() => {
                only(By::Working(message.session.as_deref()))
            }
            on_exchange => on_exchange,
        }
    }

    fn handle_response(
        &mut self,
        cx: &mut Context,
        mut response: Box<Message>,
        body: Option<&Body>,
    ) {
        self.operations.sessions.note(cx, &response);
        reclassify_lost_session(&mut response);
        let answered = self.request_answered_by(&response);
        if let Some(seq) = answered {
            let open = self.requests.get(seq);
            let status = response.http.as_ref().and_then(|http| http.status);
            let wait = if open.is_notification() {
                Some(STATUS_WAIT)
            } else {
                probes::wait_after_refusal(&open.opening.request, status)
            };
            if let Some(wait) = wait {
                let ending = Ending::answered(cx.now, response);
                return self.requests.set_fallback(seq, cx.after(wait), ending);
            }
        }
        let Some(open) = answered.and_then(|seq| self.requests.remove(seq)) else {
            return self.handle_unmatched_response(cx, &response);
        };
        let OpenRequest { mut opening, first_round, fallback, .. } = open;
        let operations = &mut self.operations;
        if let Some((_, cancelled)) = fallback
            && cancelled.outcome == Outcome::Cancelled
        {
            let content = body.and_then(|body| captured::late_result(&cx.header, body));
            let ending = Ending { late_result: Some(cx.now), content, ..*cancelled };
            return operations.end_request(cx, opening, ending);
        }
        let mut ending = Ending::answered(cx.now, response);
        ending.content = body.and_then(|body| captured::result(&cx.header, &opening.request, body));
        let Some(response) = &mut ending.response else { return };
        operations.sessions.adopt(&mut opening, response);
        if opening.request.method().starts_with("tasks/") {
            self.tasks.handle_response(cx, operations, &opening.request, response, body);
        } else if self.tasks.start(cx, operations, &opening, response, body) {
            // The task's handle is not the tool's result, which goes on the task's span.
            if !cx.header.spans.whole_bodies {
                ending.content = None;
            }
            ending.outcome = Outcome::Task;
        } else if self.rounds.start(cx, &opening, first_round, response) {
            ending.outcome = Outcome::InputRequired;
        }
        operations.end_request(cx, opening, ending);
    }

    fn request_answered_by(&self, response: &Message) -> Option<u64> {
        let exchange = if response.from == Side::Server { response.exchange() } else { None };
        let Some(id) = &response.id else {
            // An error with no id still answers the exchange that it came on.
            return self.requests.first(By::Exchange(exchange?));
        };
        let on_exchange =
            exchange.and_then(|exchange| self.requests.first(By::ExchangeAndId(exchange, id)));
        let may_be_on_another_exchange = exchange.is_none() || response.session.is_some();
        if on_exchange.is_none() && may_be_on_another_exchange {
            return self.requests.first(By::Id(
                response.session.as_deref(),
                response.from.other(),
                id,
            ));
        }
        on_exchange
    }

    fn handle_unmatched_response(&mut self, cx: &mut Context, response: &Message) {
        let is_late = self.abandoned.take(response);
        // Over HTTP, a server refuses a GET or a notification with an error that has no id.
        let is_refusal = response.id.is_none() && response.http.is_some();
        if !is_late && !is_refusal && !self.had_gap {
            let evidence = format!(
                "the {} sent a response with {}, which no request awaits",
                response.from.name(),
                id_of(response)
            );
            cx.report(Problem::ResponseToNothing, evidence);
        }
    }
}

/// "Session expired" reads like an expired credential. But under these statuses it is about the MCP
/// session, and the client simply begins a new one.
fn reclassify_lost_session(response: &mut Message) {
    let Some(failure) = &mut response.failure else { return };
    let names_session = |text: &String| text.to_ascii_lowercase().contains("session");
    let is_lost = match response.http.as_ref().and_then(|http| http.status) {
        Some(404) => true,
        Some(400 | 410) => failure.text.as_ref().is_some_and(names_session),
        _ => false,
    };
    if is_lost && failure.class == Some(ErrorClass::Auth) {
        failure.class = Some(ErrorClass::NotFound);
    }
}

fn report_malformed(cx: &mut Context, line: &Message, body: Option<&Body>) {
    let (problem, what) = match line.kind {
        MessageKind::Stray => (Problem::StrayOutput, "that are not JSON"),
        _ => (Problem::NotJsonRpc, "of JSON that is not JSON-RPC"),
    };
    let mut evidence =
        format!("the {} sent {} {what}", line.from.name(), counted(line.bytes, "byte"));
    if let Some(text) = body.and_then(Body::text) {
        evidence += &format!(": {}", clip(text, MAX_QUOTED_BYTES));
    }
    cx.report(problem, evidence);
}

fn id_of(message: &Message) -> String {
    message.id.as_ref().map_or("no id".into(), |id| format!("the id {}", id.json()))
}
