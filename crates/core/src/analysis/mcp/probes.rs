//! Recognises the requests with which a client finds out what a server speaks. An older server is
//! expected to refuse or ignore them, so that is no failure.
//!
//! A client sends `server/discover`, and falls back to `initialize`. Over HTTP, if that is refused
//! too, it falls back to the HTTP+SSE transport.

use std::ops::RangeInclusive;

use jiff::SignedDuration;

use crate::event::{Ending, Outcome};
use crate::record::message::Message;

pub const DISCOVER: &str = "server/discover";
pub const INITIALIZE: &str = "initialize";

/// How long a probe's span waits for the client's fallback, or for a late response after it.
pub const FALLBACK_WAIT: SignedDuration = SignedDuration::from_secs(5);
/// Only a server that knows `server/discover` sends these errors: an unsupported revision, a missing
/// capability, and headers that do not match the body.
const MODERN_ERRORS: RangeInclusive<i64> = -32022..=-32020;
/// The statuses of `initialize` after which a client tries the HTTP+SSE transport.
const LEGACY_STATUSES: [u16; 3] = [400, 404, 405];

/// Whether `request` is of a kind that clients send first: a handshake or a listing.
pub fn is_greeting(request: &Message) -> bool {
    matches!(request.method(), INITIALIZE | DISCOVER) || request.method().ends_with("/list")
}

/// How long to wait for a fallback to HTTP+SSE, if `status` may lead to one.
pub fn wait_after_refusal(request: &Message, status: Option<u16>) -> Option<SignedDuration> {
    let may_fall_back = request.method() == INITIALIZE
        && request.session.is_none()
        && LEGACY_STATUSES.contains(&status?);
    may_fall_back.then_some(FALLBACK_WAIT)
}

/// Whether `server/discover` ended as it does with an older server.
pub fn found_older_server(request: &Message, ending: &Ending) -> bool {
    let status = ending.http_status();
    match (ending.outcome, ending.failure()) {
        _ if matches!(status, Some(401 | 403 | 429)) => false,
        (Outcome::Error, Some(failure)) => {
            failure.code.is_none_or(|code| !MODERN_ERRORS.contains(&code))
        }
        (Outcome::Error, None) => matches!(status, Some(400..500)),
        (Outcome::Cancelled, _) => true,
        // On stdio, silence is excused only once the client has fallen back.
        (Outcome::Unanswered, _) => request.http.is_some(),
        _ => false,
    }
}
