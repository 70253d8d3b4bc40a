//! Remembers the requests that were ended without a response.
//!
//! If the response comes after all, it is merely late. It must not be reported as matching no request.

use jiff::{SignedDuration, Timestamp};

use crate::analysis::context::Context;
use crate::analysis::expiring::{Expiring, MAX_ENTRIES};
use crate::ids::Digest;
use crate::record::carry::State;
use crate::record::message::{Message, Side};

/// How long such a request is remembered.
const MEMORY: SignedDuration = SignedDuration::from_hours(1);

pub struct AbandonedIds(Expiring<Digest, ()>);

impl AbandonedIds {
    pub fn new() -> Self {
        Self(Expiring::new(MAX_ENTRIES))
    }

    pub fn remember(&mut self, cx: &Context, request: &Message) {
        if request.has_one_client()
            && let Some(key) = key(request, request.from)
        {
            self.0.insert(key, (), cx.after(MEMORY));
        }
    }

    /// Whether `response` answers an abandoned request, which is then forgotten.
    pub fn take(&mut self, response: &Message) -> bool {
        key(response, response.from.other()).is_some_and(|key| self.0.remove(&key).is_some())
    }

    pub fn expire(&mut self, now: Timestamp) {
        self.0.drop_due(now);
    }

    pub fn store(&self) -> impl Iterator<Item = State> {
        self.0.iter().map(|(key, deadline, ())| State::Abandoned(*key, deadline))
    }

    pub fn restore(&mut self, state: &State) {
        if let State::Abandoned(key, deadline) = state {
            self.0.insert(*key, (), *deadline);
        }
    }
}

fn key(message: &Message, requester: Side) -> Option<Digest> {
    let session = message.session.as_deref().unwrap_or_default();
    let id = message.id.as_ref()?.json();
    Some(Digest::of(&[session.as_bytes(), requester.name().as_bytes(), id.as_bytes()]))
}
