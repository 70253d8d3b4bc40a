//! Pairs each response with its request, and each notification with the call it is about.

use jiff::SignedDuration;

use super::calls::{By, Call};
use super::event::{Ending, Opening, Outcome, Shape};
use super::findings::Problem;
use super::place::Place;
use super::{Analysis, captured};
use crate::digest::Digest;
use crate::recording::message::{Message, Side};
use crate::recording::record::Body;
use crate::wire::jsonrpc::{Id, Kind};
use crate::wire::traceparent::TraceContext;

/// How long a cancelled call's span is held back, to note a result that crossed the cancellation.
const LATE_RESULT_WAIT: SignedDuration = SignedDuration::from_millis(500);
/// How long after that a response is still known to be late, rather than a response to nothing.
const LATE_RESULT_MEMORY: SignedDuration = SignedDuration::from_hours(1);

pub const LISTEN: &str = "subscriptions/listen";

impl Analysis {
    pub(super) fn correlate(&mut self, message: Box<Message>, body: Option<&Body>) {
        match message.kind {
            Kind::Request => self.open(message, body),
            Kind::Notification => self.notify(message, body),
            Kind::Result | Kind::Error => self.answer(message, body),
            Kind::Invalid => self.flag_malformed(Problem::NotJsonRpc, &message, body),
            Kind::Stray => self.flag_malformed(Problem::StrayOutput, &message, body),
        }
    }

    fn open(&mut self, mut request: Box<Message>, body: Option<&Body>) {
        self.note_in_session(&request);
        let round = self.continue_round(&mut request);
        let first_round = round.as_ref().map(|(first, _)| first.clone());
        let related = first_round
            .clone()
            .or_else(|| Some(request.joined.as_ref()?.span.clone()))
            .or_else(|| self.join_task(&mut request))
            .or_else(|| self.call_that_caused(&request));
        // Answers that nothing asked for would be kept for as long as the call is open.
        request.round = None;
        let mut opening = self.opening(request, body, related.as_ref());
        opening.earlier_rounds = round.map_or(0, |(_, rounds)| rounds);
        if let Some(twin) = self.call_with_same_id(&opening.request) {
            self.calls.mark_ambiguous(twin);
            opening.ambiguous = true;
            let request = &opening.request;
            let evidence = format!(
                "the {} used {} for two requests in flight",
                request.from.name(),
                id_of(request)
            );
            self.flag_call(&mut opening, Problem::ReusedId, evidence);
        }
        self.check_listed(&mut opening);
        self.check_repeat(&mut opening);
        self.calls.insert(Call { seq: self.seq, opening, first_round, fallback: None });
    }

    fn opening(
        &self,
        message: Box<Message>,
        body: Option<&Body>,
        related: Option<&TraceContext>,
    ) -> Opening {
        let mut place = Place::of_message(&self.header, self.seq, &message, related);
        self.join_session(&mut place, &message);
        let content = body.and_then(|body| captured::arguments(&self.header, &message, body));
        Opening { content, ..Opening::new(message.began.unwrap_or(self.now), place, message) }
    }

    /// Another open call that a response to `request` could not be told from.
    fn call_with_same_id(&self, request: &Message) -> Option<u64> {
        let id = request.id.as_ref()?;
        match request.exchange() {
            Some(exchange) if request.from == Side::Client => {
                self.calls.first(By::ExchangeAndId(exchange, id))
            }
            Some(_) if request.session.is_none() => None,
            _ => self.calls.first(By::Id(request.session.as_deref(), request.from, id)),
        }
    }

    /// The client's call that a server's message belongs to, where there can be only one.
    fn call_that_caused(&self, message: &Message) -> Option<TraceContext> {
        let sole = |key| {
            let mut calls =
                self.calls.find(key).filter(|call| call.opening.request.method() != LISTEN);
            calls
                .next()
                .filter(|_| calls.next().is_none())
                .map(|call| call.opening.place.own.clone())
        };
        let asks_for_work =
            matches!(message.method(), "sampling/createMessage" | "elicitation/create");
        (message.from == Side::Server).then_some(())?;
        message.exchange().and_then(|exchange| sole(By::Exchange(exchange))).or_else(|| {
            (asks_for_work && has_one_client(message))
                .then(|| sole(By::Working(message.session.as_deref())))?
        })
    }

    fn answer(&mut self, response: Box<Message>, body: Option<&Body>) {
        self.note_in_session(&response);
        self.history.answered |= response.from == Side::Server;
        let Some(call) = self.call_answered_by(&response).and_then(|seq| self.calls.remove(seq))
        else {
            return self.answer_nothing(&response);
        };
        let Call { mut opening, first_round, fallback, .. } = call;
        let mut ending = Ending::answered(self.now, response);
        ending.content =
            body.and_then(|body| captured::result(&self.header, &opening.request, body));
        if let Some((_, cancelled)) =
            fallback.filter(|(_, ending)| ending.outcome == Outcome::Cancelled)
        {
            return self.emit(
                Shape::Request,
                opening,
                Ending { late_result: Some(self.now), ..*cancelled },
            );
        }
        let Some(response) = &mut ending.response else { return };
        self.adopt_session(&mut opening, response);
        if opening.request.method().starts_with("tasks/") {
            self.poll_task(&opening.request, response);
        } else if self.start_task(&opening, response) {
            ending.outcome = Outcome::Task;
        } else if self.start_round(&opening, first_round, response) {
            ending.outcome = Outcome::InputRequired;
        }
        self.emit_request(opening, ending);
    }

    fn call_answered_by(&self, response: &Message) -> Option<u64> {
        let exchange = response.exchange().filter(|_| response.from == Side::Server);
        let Some(id) = &response.id else {
            // An error with no id is still the answer to the exchange that it came on.
            return self.calls.first(By::Exchange(exchange?));
        };
        let in_exchange =
            exchange.and_then(|exchange| self.calls.first(By::ExchangeAndId(exchange, id)));
        let may_cross = exchange.is_none() || response.session.is_some();
        let key = By::Id(response.session.as_deref(), response.from.other(), id);
        in_exchange.or_else(|| self.calls.first(key).filter(|_| may_cross))
    }

    fn answer_nothing(&mut self, response: &Message) {
        let key = response.id.as_ref().map(|id| abandoned_key(response, response.from.other(), id));
        let is_late = key.is_some_and(|key| self.abandoned.remove(&key).is_some());
        // Over HTTP, an error with no id is how a server refuses a GET or a notification.
        let is_refusal = response.id.is_none() && response.http.is_some();
        if !is_late && !is_refusal && !self.history.had_gap {
            let evidence = format!(
                "the {} sent a response with {}, which no request awaits",
                response.from.name(),
                id_of(response)
            );
            self.flag(Problem::ResponseToNothing, evidence);
        }
    }

    fn notify(&mut self, mut notification: Box<Message>, body: Option<&Body>) {
        self.note_in_session(&notification);
        self.offers.is_complete &= notification.method() != "notifications/tools/list_changed";
        let related = match notification.method() {
            "notifications/message" => return,
            "notifications/progress" => return self.progress(*notification),
            "notifications/cancelled" => self.cancel(&notification),
            _ => self.join_task(&mut notification).or_else(|| self.call_that_caused(&notification)),
        };
        let opening = self.opening(notification, body, related.as_ref());
        let ending = Ending::new(opening.time, Outcome::Ok);
        self.emit(Shape::Notification, opening, ending);
    }

    fn progress(&mut self, notification: Message) {
        let Some(token) = notification.progress_token else { return };
        let on_exchange = notification.exchange().and_then(|exchange| {
            self.calls
                .find(By::Exchange(exchange))
                .find(|call| call.opening.request.progress_token == Some(token))
        });
        let key =
            By::ProgressToken(notification.session.as_deref(), notification.from.other(), token);
        let call = on_exchange
            .or_else(|| self.calls.find(key).next().filter(|_| has_one_client(&notification)));
        if let Some((seq, step)) =
            call.filter(|call| !call.is_cancelled()).map(|call| call.seq).zip(notification.progress)
        {
            self.calls.add_progress(seq, self.now, *step);
        }
    }

    fn cancel(&mut self, notification: &Message) -> Option<TraceContext> {
        let (session, id) = (notification.session.as_deref(), notification.cancels.as_ref()?);
        let is_listen = |call: &&Call| call.opening.request.method() == LISTEN;
        let own = || self.calls.find(By::Id(session, notification.from, id)).next();
        // A server ends a subscription by naming the client's id.
        let subscription = || self.calls.find(By::Id(session, Side::Client, id)).find(is_listen);
        let call = match notification.exchange() {
            _ if has_one_client(notification) => own().or_else(subscription),
            exchange => self.calls.find(By::ExchangeAndId(exchange?, id)).find(is_listen),
        }?;
        let (seq, context) = (call.seq, call.opening.place.own.clone());
        let reason = notification.reason.as_deref().unwrap_or("cancelled");
        let ending =
            Ending::because(self.now, Outcome::Cancelled, reason, Some(notification.from.into()));
        if !call.is_cancelled() {
            self.calls.set_fallback(seq, self.after(LATE_RESULT_WAIT), ending);
        }
        Some(context)
    }

    /// Ends a call that has no response: as its fallback says, or else with `ending`.
    pub(super) fn abandon(&mut self, seq: u64, ending: Ending) {
        let Some(Call { opening, fallback, .. }) = self.calls.remove(seq) else { return };
        let request = &opening.request;
        if let Some(id) = request.id.as_ref().filter(|_| has_one_client(request)) {
            self.abandoned.insert(
                abandoned_key(request, request.from, id),
                (),
                self.after(LATE_RESULT_MEMORY),
            );
        }
        self.emit_request(opening, fallback.map_or(ending, |(_, fallback)| *fallback));
    }

    fn emit_request(&mut self, opening: Opening, mut ending: Ending) {
        let refused = |status| (400..500).contains(&status) && !matches!(status, 401 | 403 | 429);
        let is_routine = match (opening.request.method(), ending.outcome) {
            (LISTEN, Outcome::Cancelled | Outcome::Unanswered) => true,
            // Clients probe with this, and an older server's refusal is the expected answer.
            ("server/discover", Outcome::Error) => {
                ending.cause.as_ref().is_none_or(|cause| cause.status.is_some_and(refused))
            }
            _ => false,
        };
        if is_routine {
            ending.outcome = Outcome::Ok;
        }
        self.emit(Shape::Request, opening, ending);
    }
}

/// Whether ids in the message's session come from a single client. Without a session, HTTP
/// clients all share one, and only the exchange tells them apart.
pub fn has_one_client(message: &Message) -> bool {
    message.session.is_some() || message.http.is_none()
}

fn id_of(message: &Message) -> String {
    message.id.as_ref().map_or("no id".into(), |id| format!("the id {}", id.json()))
}

fn abandoned_key(message: &Message, asker: Side, id: &Id) -> Digest {
    let session = message.session.as_deref().unwrap_or_default();
    Digest::of(&[session.as_bytes(), asker.name().as_bytes(), id.json().as_bytes()])
}
