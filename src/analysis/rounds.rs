//! Follows an `input_required` exchange from one round to the next, and the inputs inside it.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::Analysis;
use super::event::{Ending, Opening, Outcome, Party, Shape};
use super::place::{Origin, Place};
use crate::digest::Digest;
use crate::recording::message::{Input, Message, Side};
use crate::wire::traceparent::TraceContext;

/// A person may be filling in a form.
const RETURN_LIMIT: SignedDuration = SignedDuration::from_hours(1);
const MAX_OPEN_INPUTS: usize = 256;

/// What the next request will have in common with this one, and a tie-break among equals.
pub type Key = (Digest, u64);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Round {
    first: TraceContext,
    rounds: u32,
    inputs: Inputs,
}

/// The requests inside a result that the client has not answered yet.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inputs(Vec<(Digest, Opening)>);

impl Round {
    pub fn weight(&self) -> usize {
        1 + self.inputs.count()
    }
}

impl Inputs {
    pub fn count(&self) -> usize {
        self.0.len()
    }
}

impl Analysis {
    /// Whether `response` demands input.
    pub(super) fn start_round(
        &mut self,
        call: &Opening,
        first: Option<TraceContext>,
        response: &mut Message,
    ) -> bool {
        let Some(demand) = response.round.take() else { return false };
        let mut inputs = Inputs::default();
        self.open_inputs(&mut inputs, demand.inputs, call);
        let first = first.unwrap_or_else(|| call.place.own.clone());
        let round = Round { first, rounds: call.earlier_rounds + 1, inputs };
        self.rounds.insert(
            (identity(&call.request, demand.state), self.seq),
            round,
            self.after(RETURN_LIMIT),
        );
        true
    }

    /// If `request` returns with input: the exchange's first request, and its rounds so far.
    pub(super) fn continue_round(&mut self, request: &mut Message) -> Option<(TraceContext, u32)> {
        let identity = identity(request, request.round.as_ref()?.state);
        let mut round = self.rounds.remove_first_in((identity, 0)..=(identity, u64::MAX))?;
        self.answer_inputs(&mut round.inputs, request);
        let ending = Ending::because(
            self.now,
            Outcome::Unanswered,
            "the client came back without it",
            Some(Party::Client),
        );
        self.abandon_inputs(round.inputs, &ending);
        Some((round.first, round.rounds))
    }

    pub(super) fn forget_round(&mut self, round: Round, ending: &Ending) {
        self.abandon_inputs(round.inputs, ending);
    }

    pub(super) fn open_inputs(&self, open: &mut Inputs, asked: Vec<Input>, parent: &Opening) {
        for (index, Input { key, facts }) in (Origin::FIRST_INPUT..).zip(asked) {
            // A task repeats its open inputs in every poll.
            if open.0.len() < MAX_OPEN_INPUTS && open.0.iter().all(|(known, _)| *known != key) {
                let place =
                    Place::under(&parent.place.own, &self.header, Origin { seq: self.seq, index });
                let Message { session, protocol, .. } = *parent.request.clone();
                let request = Message { from: Side::Server, session, protocol, ..facts };
                open.0.push((key, Opening::new(self.now, place, Box::new(request))));
            }
        }
    }

    pub(super) fn answer_inputs(&mut self, open: &mut Inputs, request: &mut Message) {
        let time = request.began.unwrap_or(self.now);
        for Input { key, facts } in request.round.take().into_iter().flat_map(|round| round.inputs)
        {
            if let Some(at) = open.0.iter().position(|(known, _)| *known == key) {
                self.emit(
                    Shape::Input,
                    open.0.remove(at).1,
                    Ending::answered(time, Box::new(facts)),
                );
            }
        }
    }

    pub(super) fn abandon_inputs(&mut self, open: Inputs, ending: &Ending) {
        for (_, opening) in open.0 {
            self.emit(Shape::Input, opening, ending.clone());
        }
    }
}

/// With no state to hand back, the client is known by asking for the same thing again.
fn identity(request: &Message, state: Option<Digest>) -> Digest {
    let target = request.target().or(request.uri.as_deref());
    let [session, target] =
        [request.session.as_deref(), target].map(|text| text.unwrap_or_default().as_bytes());
    let rest = state.or(request.arguments).unwrap_or(Digest::ZERO);
    Digest::of(&[session, request.method().as_bytes(), target, &rest.0])
}
