//! Checks MCP calls for findings, once when a request is sent and again when it ends.
//!
//! The checks use only the facts in records, so they work when no content is captured.

mod apps;
mod catalog;
mod challenges;
mod endings;
mod repeats;

use self::catalog::ToolCatalog;
use self::challenges::Challenges;
use self::repeats::Repeats;
use super::requests::Requests;
use crate::analysis::context::Context;
use crate::analysis::storable::Storable;
use crate::event::{Event, Listing, Opening, Operation, OperationKind};
use crate::record::PreviousState;
use crate::record::carry::State;

pub struct Checks {
    catalog: ToolCatalog,
    repeats: Repeats,
    pub challenges: Challenges,
}

impl Checks {
    pub fn new() -> Self {
        Self {
            catalog: ToolCatalog::default(),
            repeats: Repeats::new(),
            challenges: Challenges::default(),
        }
    }

    pub fn check_request(&mut self, cx: &mut Context, call: &mut Opening, open: &mut Requests) {
        self.catalog.check_listed(cx, call);
        self.repeats.check_request(cx, call, open, &self.catalog);
    }

    pub fn check_ending(&mut self, cx: &mut Context, operation: &mut Operation) {
        let Operation { kind, opening, ending, handshake, .. } = operation;
        if matches!(kind, OperationKind::Request | OperationKind::Input) {
            self.catalog.check_declared(cx, opening, handshake);
        }
        ToolCatalog::settle_unlisted(cx, opening, ending.outcome);
        if let Some(tool) = opening.request.tool.as_ref().and_then(|name| self.catalog.get(name)) {
            apps::leave_out(tool, handshake, &mut opening.request, ending.response.as_deref_mut());
        }
        if let Some(response) = &ending.response {
            self.catalog.learn(cx, opening, response);
        }
        self.repeats.check_ending(cx, opening, ending, &self.catalog);
    }

    /// The checks that no later call depends on. They run once the call has its logs, which their evidence quotes.
    pub fn check_result(&mut self, cx: &mut Context, operation: &mut Operation) {
        endings::check(cx, operation, &mut self.challenges);
        let opening = &mut operation.opening;
        opening.findings.extend(cx.take_unattached(&opening.position));
    }

    /// The server's tools may have changed unseen, so no tool is reported as unlisted until the next
    /// complete listing.
    pub fn mark_catalog_incomplete(&mut self) {
        self.catalog.is_complete = false;
    }

    pub fn expire(&mut self, cx: &mut Context) {
        self.repeats.expire(cx.now);
        self.challenges.report_if_due(cx, cx.now);
    }

    pub fn handle_previous_state(&mut self, PreviousState { tools, unconfirmed }: PreviousState) {
        self.catalog.set_earlier_tools(tools);
        for call in unconfirmed {
            self.repeats.remember(call);
        }
    }

    pub fn state_to_remember(&self) -> PreviousState {
        let unconfirmed = self.repeats.unconfirmed().cloned().collect();
        PreviousState { tools: self.catalog.current_and_earlier_tools(), unconfirmed }
    }

    pub fn store(&self) -> impl Iterator<Item = State> {
        let unconfirmed = self.repeats.unconfirmed().cloned().map(State::UnconfirmedCall);
        [State::ToolCatalog(self.catalog.store())]
            .into_iter()
            .chain(unconfirmed)
            .chain(self.challenges.store().map(State::Challenges))
    }

    pub fn restore(&mut self, cx: &mut Context, state: &State) {
        match state {
            State::ToolCatalog(stored) => {
                self.catalog = ToolCatalog::restore(stored);
                // A reader that begins at this segment has missed the listing itself.
                let tools = self.catalog.current_tools();
                cx.emit(Event::Listing(Listing { tools, is_whole: false }));
            }
            State::UnconfirmedCall(call) => self.repeats.remember(call.clone()),
            State::Challenges(stored) => self.challenges = Challenges::restore(stored),
            _ => {}
        }
    }
}
