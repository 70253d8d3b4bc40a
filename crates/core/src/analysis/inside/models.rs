//! Follows the model calls that a wrapped server makes itself.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::callers::InFlight;
use super::ledger::{Answer, Certainty, Ledgers, Wait};
use crate::analysis::captured;
use crate::analysis::context::Context;
use crate::analysis::exchange_end::ending_of_response;
use crate::analysis::expiring::MAX_ENTRIES;
use crate::analysis::storable::Storable;
use crate::event::agent::{ModelCall, ModelOpening};
use crate::event::{Ending, Event};
use crate::ids::{ModelCallId, SpanId};
use crate::record::Body;
use crate::record::carry::State;
use crate::record::model::{ModelRequest, ModelResponse};

#[derive(Default)]
pub struct Models(BTreeMap<ModelCallId, ModelOpening>);

impl Models {
    pub fn begin(
        &mut self,
        cx: &mut Context,
        request: Box<ModelRequest>,
        body: Option<&Body>,
        in_flight: &InFlight,
        ledgers: &mut Ledgers,
    ) {
        let (content, _) =
            body.map(|body| captured::prompt(&cx.header, &request, body)).unwrap_or_default();
        let (position, callers) = (in_flight.position(cx), in_flight.callers());
        ledgers.open(&callers);
        let callers = Some(callers);
        let opening = ModelOpening {
            position,
            turn: 0,
            request,
            after: Vec::new(),
            content,
            callers,
            origin: Default::default(),
        };
        self.0.insert(opening.request.call_id(), opening);
        if self.0.len() > MAX_ENTRIES
            && let Some((_, oldest)) = self.0.pop_first()
        {
            cx.emit(unanswered(oldest, cx.ending_at_limit()));
        }
    }

    pub fn end(
        &mut self,
        cx: &mut Context,
        response: ModelResponse,
        body: Option<&Body>,
        ledgers: &mut Ledgers,
    ) {
        let Some(opening) = self.0.remove(&response.call_id()) else { return };
        add_wait(&opening, cx.now, ledgers);
        if let Some(callers) = &opening.callers {
            if let Some(status) = response.status {
                let (host, asked) = (&opening.request.host, opening.request.began);
                let answer =
                    Answer { host, asked, time: cx.now, status, is_rate_limit: status == 429 };
                ledgers.add_answer(callers, answer);
            }
            if let Some(cost) = response.cost {
                ledgers.add_model_cost(callers, cost.total);
            }
        }
        let content = body.and_then(|body| captured::whole(&cx.header, body));
        let ending = Ending { content, ..ending_of_response(&response, cx.now) };
        cx.emit(Event::Model(Box::new(ModelCall {
            response,
            ..ModelCall::without_response(opening, ending)
        })));
    }

    /// Puts the waits so far in the ledger of a `call` that is ending.
    pub fn settle(&self, call: SpanId, now: Timestamp, ledgers: &mut Ledgers) {
        for opening in self.0.values() {
            if opening.callers.as_ref().is_some_and(|callers| callers.spans.contains(&call)) {
                add_wait(opening, now, ledgers);
            }
        }
    }

    pub fn end_all(&mut self, cx: &mut Context, ending: &Ending) {
        while let Some((_, opening)) = self.0.pop_first() {
            cx.emit(unanswered(opening, ending.clone()));
        }
    }

    pub fn pending(&self, ending: Ending) -> impl Iterator<Item = Event> {
        self.0.values().map(move |opening| unanswered(opening.clone(), ending.clone()))
    }

    pub fn store(&self) -> impl Iterator<Item = State> {
        self.0.values().map(|opening| State::ServersModelCall(Box::new(opening.store())))
    }

    pub fn restore(&mut self, state: &State) {
        if let State::ServersModelCall(stored) = state {
            self.0.insert(stored.request.call_id(), ModelOpening::restore(stored));
        }
    }
}

fn add_wait(
    ModelOpening { request, callers, .. }: &ModelOpening,
    ended: Timestamp,
    ledgers: &mut Ledgers,
) {
    if let Some(callers) = callers {
        let host = request.host.clone();
        ledgers.add_wait(
            callers,
            Wait { host, began: request.began, ended, certainty: Certainty::Certain },
        );
    }
}

fn unanswered(opening: ModelOpening, ending: Ending) -> Event {
    Event::Model(Box::new(ModelCall::without_response(opening, ending)))
}
