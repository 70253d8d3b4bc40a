//! Inputs: the requests that a server sends inside an `input_required` result or a task's status.
//!
//! The client answers them inside a later request. Each input gets a span of its own.

use super::operations::Operations;
use crate::analysis::context::Context;
use crate::analysis::storable::mirrored;
use crate::event::position::{SpanKey, SpanPosition};
use crate::event::{Ending, Opening, OperationKind};
use crate::ids::Digest;
use crate::record::message::{Input, Message, Side};

/// The most unanswered inputs of one call or task. Further ones get no span.
const MAX_OPEN_INPUTS: usize = 256;

#[derive(Default)]
pub struct Inputs {
    /// The unanswered inputs, each with the hash of its key.
    open: Vec<(Digest, Opening)>,
}

mirrored!(struct Inputs { open });

impl Inputs {
    pub fn count(&self) -> usize {
        self.open.len()
    }

    /// The session of the call that asked for them.
    pub fn session(&self) -> Option<&str> {
        self.open.first()?.1.request.session.as_deref()
    }

    pub fn is_open(&self, key: Digest) -> bool {
        self.index_of(key).is_some()
    }

    pub fn add(&mut self, cx: &Context, asked: Vec<Input>, parent: &Opening) {
        for (index, Input { key, facts }) in (SpanKey::FIRST_INPUT..).zip(asked) {
            // A task repeats its open inputs every time that it is polled.
            if self.open.len() < MAX_OPEN_INPUTS && self.index_of(key).is_none() {
                let position =
                    SpanPosition::under(&parent.position.own, &cx.header, cx.span_key(index));
                let request = Message {
                    from: Side::Server,
                    session: parent.request.session.clone(),
                    protocol: parent.request.protocol.clone(),
                    user: parent.request.user.clone(),
                    ..facts
                };
                let recipient = parent.request.client_outside_session();
                let opening = Opening::new(cx.now, position, Box::new(request));
                self.open.push((key, Opening { recipient, ..opening }));
            }
        }
    }

    /// Takes the answers out of `request`, and ends the inputs that they are for.
    pub fn answer(&mut self, cx: &mut Context, operations: &mut Operations, request: &mut Message) {
        let Some(round) = request.round.take() else { return };
        let time = request.began.unwrap_or(cx.now);
        for Input { key, facts } in round.inputs {
            if let Some(index) = self.index_of(key) {
                let (_, opening) = self.open.remove(index);
                let ending = Ending::answered(time, Box::new(facts));
                operations.end(cx, OperationKind::Input, opening, ending);
            }
        }
    }

    pub fn end_all(&mut self, cx: &mut Context, operations: &mut Operations, ending: &Ending) {
        for (_, opening) in std::mem::take(&mut self.open) {
            operations.end(cx, OperationKind::Input, opening, ending.clone());
        }
    }

    fn index_of(&self, key: Digest) -> Option<usize> {
        self.open.iter().position(|(known, _)| *known == key)
    }
}
