//! Remembers each session's handshake, and gives the session a span under `--trace-per session`.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::analysis::context::Context;
use crate::analysis::expiring::{Expiring, MAX_ENTRIES};
use crate::analysis::storable::{Storable, mirrored};
use crate::event::position::{SpanKey, SpanPosition, session_trace};
use crate::event::{Event, Handshake, Opening, SessionSummary};
use crate::record::carry::State;
use crate::record::message::{Message, Side};
use crate::wire::traceparent::TraceContext;

/// An HTTP session ends after this long without a message.
const IDLE_LIMIT: SignedDuration = SignedDuration::from_mins(30);

/// A session's id. The one session of a stdio server has none.
pub type SessionKey = Option<Arc<str>>;

pub struct Sessions(Expiring<SessionKey, Session>);

struct Session {
    began: Timestamp,
    last_active: Timestamp,
    position: Option<Box<SpanPosition>>,
    handshake: Arc<Handshake>,
}

mirrored!(struct Session { began, last_active, position, handshake });

impl Sessions {
    pub fn new() -> Self {
        Self(Expiring::new(MAX_ENTRIES))
    }

    /// Counts `message` as activity in its session, which begins now if it is new.
    pub fn note(&mut self, cx: &Context, message: &Message) {
        if !message.has_one_client() {
            return;
        }
        if self.0.get(&message.session).is_none() {
            let deadline =
                if message.session.is_some() { cx.after(IDLE_LIMIT) } else { Timestamp::MAX };
            self.0.insert(message.session.clone(), Session::begin(cx, message), deadline);
        }
        if let Some(session) = self.0.get_mut(&message.session) {
            session.last_active = cx.now;
            learn(&mut session.handshake, message);
        }
    }

    /// Moves a request into the session that its response names. Over HTTP, `initialize` is sent
    /// before there is a session.
    pub fn adopt(&mut self, opening: &mut Opening, response: &Message) {
        if opening.request.session.is_some() || response.session.is_none() {
            return;
        }
        opening.request.session.clone_from(&response.session);
        if let Some(session) = self.0.get_mut(&response.session) {
            session.began = session.began.min(opening.time);
            learn(&mut session.handshake, &opening.request);
            learn(&mut session.handshake, response);
        }
        self.put_under_session(&mut opening.position, &opening.request);
    }

    pub fn span_of(&self, key: &SessionKey) -> Option<&TraceContext> {
        Some(&self.0.get(key)?.position.as_ref()?.own)
    }

    pub fn put_under_session(&self, position: &mut SpanPosition, message: &Message) {
        if let Some(session) = self.span_of(&message.session) {
            position.move_under_session(session, message.propagated.is_some());
        }
    }

    /// The handshake of the request's session. Without a session, it is the request's recipient and
    /// what the two messages say.
    pub fn handshake_of(&self, opening: &Opening, response: Option<&Message>) -> Arc<Handshake> {
        let request = &*opening.request;
        if let Some(session) = self.0.get(&request.session) {
            return session.handshake.clone();
        }
        let client = opening.recipient.clone();
        let mut handshake = Arc::new(Handshake { client, ..Handshake::default() });
        for message in [request].into_iter().chain(response) {
            learn(&mut handshake, message);
        }
        handshake
    }

    pub fn end(&mut self, cx: &mut Context, key: SessionKey) {
        if let Some(session) = self.0.remove(&key) {
            cx.emit(session.ended(key, cx.now, false));
        }
    }

    pub fn end_all(&mut self, cx: &mut Context, failed: bool) {
        while let Some((key, session)) = self.0.pop_next() {
            cx.emit(session.ended(key, cx.now, failed));
        }
    }

    /// Moving a deadline for every message would be slow. So a session's deadline is moved only when
    /// it is reached, if the session has been active since.
    pub fn expire(&mut self, cx: &mut Context) {
        while let Some((key, session)) = self.0.pop_due(cx.now) {
            let last_active = session.last_active;
            let deadline = last_active.checked_add(IDLE_LIMIT).unwrap_or(Timestamp::MAX);
            if deadline > cx.now && !self.0.is_full() {
                self.0.insert(key, session, deadline);
            } else {
                cx.emit(session.ended(key, last_active, false));
            }
        }
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.0.next_deadline()
    }

    pub fn store(&self) -> impl Iterator<Item = State> {
        let entries = self.0.iter();
        entries
            .map(|(key, deadline, session)| State::Session(key.clone(), deadline, session.store()))
    }

    pub fn restore(&mut self, state: &State) {
        if let State::Session(key, deadline, stored) = state {
            self.0.insert(key.clone(), Session::restore(stored), *deadline);
        }
    }
}

impl Session {
    fn begin(cx: &Context, first: &Message) -> Self {
        let root =
            |trace| SpanPosition::root(&cx.header, cx.span_key(SpanKey::SESSION), Some(trace));
        Self {
            began: first.began.unwrap_or(cx.now),
            last_active: cx.now,
            position: session_trace(&cx.header, first.session.as_deref()).map(root).map(Box::new),
            handshake: Arc::default(),
        }
    }

    fn ended(self, id: SessionKey, time: Timestamp, failed: bool) -> Event {
        Event::SessionEnded(Box::new(SessionSummary {
            id,
            began: self.began,
            ended: time,
            position: self.position.map(|position| *position),
            handshake: self.handshake,
            failed,
        }))
    }
}

/// Adds what `message` says about the protocol and its sender. Operations share the handshake, so it
/// is copied only when it changes.
fn learn(handshake: &mut Arc<Handshake>, message: &Message) {
    if message.protocol.is_some() && message.protocol != handshake.protocol {
        Arc::make_mut(handshake).protocol.clone_from(&message.protocol);
    }
    let Some(said) = &message.peer else { return };
    let is_client = message.from == Side::Client;
    let known = if is_client { &handshake.client } else { &handshake.server };
    let merged = Some(Box::new(said.or(known.as_deref().cloned().unwrap_or_default())));
    if merged != *known {
        let handshake = Arc::make_mut(handshake);
        let peer = if is_client { &mut handshake.client } else { &mut handshake.server };
        *peer = merged;
    }
}
