//! Measures how long a client waits for a wrapped server's first answer.
//!
//! A client may give up on its first request and send another. So no one request's duration shows the wait.

use jiff::Timestamp;

use super::probes::is_greeting;
use crate::record::message::{Message, Side};

#[derive(Clone, Copy, Default)]
pub enum StartUp {
    #[default]
    NotAsked,
    AskedAt(Timestamp),
    Over,
}

impl StartUp {
    pub fn note_request(&mut self, request: &Message, now: Timestamp) {
        if let (Self::NotAsked, Side::Client) = (*self, request.from) {
            // If a server's first request is real work, its start cannot be told from that work.
            let shows_start = is_greeting(request) && request.http.is_none();
            *self = if shows_start { Self::AskedAt(now) } else { Self::Over };
        }
    }

    pub fn began(self) -> Option<Timestamp> {
        if let Self::AskedAt(began) = self { Some(began) } else { None }
    }

    /// Call this when the server has answered a request. It gives the wait's beginning the first time.
    pub fn end(&mut self) -> Option<Timestamp> {
        std::mem::replace(self, Self::Over).began()
    }
}
