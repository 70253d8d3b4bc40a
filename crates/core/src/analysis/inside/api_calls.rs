//! Holds a wrapped server's open API calls, and the ledgers of the MCP calls that they were made for.

use std::collections::BTreeMap;

use super::callers::InFlight;
use super::ledger::Ledgers;
use super::models::Models;
use super::open_call::{OpenActivity, OpenApiCall};
use crate::analysis::context::Context;
use crate::analysis::expiring::MAX_ENTRIES;
use crate::analysis::storable::Storable;
use crate::event::{Ending, Event, Inside, Operation};
use crate::ids::ExchangeId;
use crate::record::Body;
use crate::record::api::{ApiProgress, ApiStart};
use crate::record::carry::State;
use crate::record::model::{ModelRequest, ModelResponse};

#[derive(Default)]
pub struct ApiCalls {
    open: BTreeMap<ExchangeId, OpenApiCall>,
    models: Models,
    ledgers: Ledgers,
}

impl ApiCalls {
    pub fn handle_start(
        &mut self,
        cx: &mut Context,
        target: ApiStart,
        path: Option<&Body>,
        in_flight: &InFlight,
    ) {
        let current = OpenActivity::new(cx, in_flight, cx.now, false);
        self.ledgers.open(&current.activity.callers);
        let path = path.and_then(Body::text).map(Into::into);
        self.open.insert(
            target.exchange,
            OpenApiCall { seq: cx.seq, target, path, current: Some(current) },
        );
        if self.open.len() > MAX_ENTRIES
            && let Some((_, mut oldest)) = self.open.pop_first()
            && let Some(current) = oldest.current.take()
        {
            cx.emit(oldest.event(current.activity, cx.ending_at_limit()));
        }
    }

    pub fn handle_progress(
        &mut self,
        cx: &mut Context,
        progress: &ApiProgress,
        in_flight: &InFlight,
    ) {
        let Some(call) = self.open.get_mut(&progress.exchange) else { return };
        if call.changes_hands(progress, in_flight) {
            call.end_activity(cx, None, &mut self.ledgers);
            // Bytes that arrive on an idle connection answer nothing that a call in flight has asked.
            let nobody = InFlight { calls: Vec::new(), session: in_flight.session.clone() };
            let in_flight = if progress.sent > 0 { in_flight } else { &nobody };
            let mut current =
                OpenActivity::new(cx, in_flight, progress.first_byte.unwrap_or(cx.now), true);
            // To make this span again, a reader must begin where the connection did.
            current.activity.position.seq = call.seq;
            self.ledgers.open(&current.activity.callers);
            call.current = Some(current);
        }
        call.advance(progress, cx.now, &mut self.ledgers);
        if progress.end.is_some() {
            call.end_activity(cx, Some(progress), &mut self.ledgers);
            self.open.remove(&progress.exchange);
        }
    }

    pub fn handle_model_request(
        &mut self,
        cx: &mut Context,
        request: Box<ModelRequest>,
        body: Option<&Body>,
        in_flight: &InFlight,
    ) {
        self.models.begin(cx, request, body, in_flight, &mut self.ledgers);
    }

    pub fn handle_model_response(
        &mut self,
        cx: &mut Context,
        response: ModelResponse,
        body: Option<&Body>,
    ) {
        self.models.end(cx, response, body, &mut self.ledgers);
    }

    /// Says what an MCP call that has ended had from the APIs. Its use of connections ends with it, but a
    /// request goes on.
    pub fn end_caller(&mut self, cx: &mut Context, caller: &Operation) -> Inside {
        let span = caller.opening.position.own.span;
        if self.ledgers.is_open(span) {
            self.models.settle(span, cx.now, &mut self.ledgers);
            for call in self.open.values_mut() {
                let Some(current) = &call.current else { continue };
                let callers = &current.activity.callers.spans;
                if !callers.contains(&span) {
                    continue;
                }
                let is_last =
                    callers.iter().all(|other| *other == span || !self.ledgers.is_open(*other));
                if call.is_connection() && is_last {
                    call.end_activity(cx, None, &mut self.ledgers);
                } else {
                    call.settle(cx.now, &mut self.ledgers);
                }
            }
        }
        self.ledgers.close(caller)
    }

    pub fn end_all(&mut self, cx: &mut Context, ending: &Ending) {
        while let Some((_, mut call)) = self.open.pop_first() {
            call.end_activity(cx, None, &mut self.ledgers);
        }
        self.models.end_all(cx, ending);
    }

    /// The API calls that the server is waiting for, each as if it had ended with `ending`.
    pub fn pending(&self, ending: Ending) -> impl Iterator<Item = Event> {
        let models = self.models.pending(ending.clone());
        let awaited = self.open.values().filter_map(move |call| {
            let current = call.current.as_ref().filter(|current| current.awaits_answer)?;
            Some(call.event(current.activity.clone(), ending.clone()))
        });
        awaited.chain(models)
    }

    pub fn store(&self) -> impl Iterator<Item = State> {
        let open = self.open.values().map(|call| State::ApiCall(Box::new(call.store())));
        open.chain(self.models.store()).chain(self.ledgers.store())
    }

    pub fn restore(&mut self, state: &State) {
        if let State::ApiCall(stored) = state {
            self.open.insert(stored.target.exchange, OpenApiCall::restore(stored));
        }
        self.models.restore(state);
        self.ledgers.restore(state);
    }
}
