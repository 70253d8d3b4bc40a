//! The requests in flight, and the ways to find one.
//!
//! A request is known by `seq`, the number of its record.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use jiff::Timestamp;

use super::probes::{DISCOVER, INITIALIZE, wait_after_refusal};
use super::progress;
use crate::analysis::context::Context;
use crate::analysis::storable::{Storable, mirrored};
use crate::event::{Ending, Opening, Outcome};
use crate::ids::{Digest, ExchangeId};
use crate::record::carry::State;
use crate::record::message::{Message, Progress, Side};
use crate::wire::jsonrpc::{MessageKind, RequestId};
use crate::wire::traceparent::TraceContext;

/// The most content and progress that all open requests hold together. Beyond it, new content and
/// progress are dropped.
const MAX_HELD_BYTES: usize = 64 << 20;

/// The request that opens a subscription. It stays open until one side cancels it.
pub const LISTEN: &str = "subscriptions/listen";

#[derive(Clone, Debug)]
pub struct OpenRequest {
    pub seq: u64,
    pub opening: Opening,
    /// The span of the call's first input round, if this request is a later round.
    pub first_round: Option<TraceContext>,
    /// When and how the request will end, unless a response comes first.
    pub fallback: Option<(Timestamp, Box<Ending>)>,
    /// A cancellation with no session that names this request's id. Another client may have sent it,
    /// so it counts only if the request goes unanswered.
    pub cancellation: Option<Box<Ending>>,
}

mirrored!(struct OpenRequest { seq, opening, first_round, fallback, cancellation });

type Session<'a> = Option<&'a str>;

/// What requests can be looked up by. A `Side` is the side that sent the request.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum By<'a> {
    Id(Session<'a>, Side, &'a RequestId),
    ExchangeAndId(ExchangeId, &'a RequestId),
    Exchange(ExchangeId),
    ProgressToken(Session<'a>, Side, Digest),
    Session(&'a str),
    /// The client's requests during which the server may ask for sampling or elicitation.
    Working(Session<'a>),
    /// The calls to a tool with these arguments that have not been repeated yet.
    FirstTry(&'a str, Digest),
    /// The `server/discover` requests that nothing has ended yet.
    Discovery(Session<'a>),
    /// The `initialize` requests that were refused, and wait for the client to try HTTP+SSE.
    RefusedHandshake,
}

impl OpenRequest {
    pub fn new(seq: u64, opening: Opening) -> Self {
        Self { seq, opening, first_round: None, fallback: None, cancellation: None }
    }

    pub fn is_notification(&self) -> bool {
        self.opening.request.kind == MessageKind::Notification
    }

    pub fn method(&self) -> &str {
        self.opening.request.method()
    }

    pub fn is_cancelled(&self) -> bool {
        self.fallback.as_ref().is_some_and(|(_, ending)| ending.outcome == Outcome::Cancelled)
    }

    fn keys(&self) -> impl Iterator<Item = By<'_>> {
        let request: &Message = &self.opening.request;
        let (session, from, id) = (request.session.as_deref(), request.from, request.id.as_ref());
        // A server's request is answered on another exchange, and outlives the one that it came on.
        let exchange = if from == Side::Client { request.exchange() } else { None };
        let is_working = request.asks_for_work() && !self.is_cancelled();
        let call = request.tool.as_deref().zip(request.arguments);
        let first_try = if self.opening.repeated { None } else { call };
        [
            id.map(|id| By::Id(session, from, id)),
            exchange.zip(id).map(|(exchange, id)| By::ExchangeAndId(exchange, id)),
            exchange.map(By::Exchange),
            request.progress_token.map(|token| By::ProgressToken(session, from, token)),
            session.map(By::Session),
            is_working.then_some(By::Working(session)),
            first_try.map(|(tool, arguments)| By::FirstTry(tool, arguments)),
            probe_key(self),
        ]
        .into_iter()
        .flatten()
    }

    fn is_awaited(&self) -> bool {
        let is_from_client = self.opening.request.from == Side::Client;
        is_from_client && self.method() != LISTEN && self.fallback.is_none()
    }

    fn held_bytes(&self) -> usize {
        let progress = self.opening.progress.iter().map(|(_, step)| progress_bytes(step));
        self.opening.content.as_ref().map_or(0, String::len) + progress.sum::<usize>()
    }
}

fn progress_bytes(step: &Progress) -> usize {
    size_of::<Progress>() + step.text.as_ref().map_or(0, String::len)
}

fn hash(key: By) -> u64 {
    foldhash::quality::FixedState::default().hash_one(key)
}

#[derive(Default)]
pub struct Requests {
    /// A request is boxed because the map moves its neighbours whenever one ends.
    open: BTreeMap<u64, Box<OpenRequest>>,
    /// Each entry is the hash of a key, and the `seq` of a request that has that key.
    index: BTreeSet<(u64, u64)>,
    deadlines: BTreeSet<(Timestamp, u64)>,
    held_bytes: usize,
    awaited: usize,
}

impl Requests {
    /// How many of the client's requests are waiting for a response.
    pub fn awaited(&self) -> usize {
        self.awaited
    }

    pub fn insert(&mut self, mut open: OpenRequest) {
        if self.held_bytes + open.held_bytes() > MAX_HELD_BYTES {
            open.opening.content = None;
        }
        self.held_bytes += open.held_bytes();
        self.awaited += usize::from(open.is_awaited());
        self.index.extend(open.keys().map(|key| (hash(key), open.seq)));
        if let Some((deadline, _)) = open.fallback {
            self.deadlines.insert((deadline, open.seq));
        }
        self.open.insert(open.seq, Box::new(open));
    }

    pub fn remove(&mut self, seq: u64) -> Option<OpenRequest> {
        let open = self.open.remove(&seq)?;
        self.held_bytes -= open.held_bytes();
        self.awaited -= usize::from(open.is_awaited());
        for key in open.keys() {
            self.index.remove(&(hash(key), seq));
        }
        if let Some((deadline, _)) = open.fallback {
            self.deadlines.remove(&(deadline, seq));
        }
        Some(*open)
    }

    /// The requests that have `key`, oldest first.
    pub fn find<'a>(&'a self, key: By<'a>) -> impl Iterator<Item = &'a OpenRequest> {
        let hash = hash(key);
        let candidates = self.index.range((hash, 0)..=(hash, u64::MAX));
        candidates
            .map(|(_, seq)| self.get(*seq))
            .filter(move |open| open.keys().any(|own| own == key))
    }

    pub fn first(&self, key: By) -> Option<u64> {
        self.find(key).next().map(|open| open.seq)
    }

    pub fn all(&self, key: By) -> Vec<u64> {
        self.find(key).map(|open| open.seq).collect()
    }

    pub fn get(&self, seq: u64) -> &OpenRequest {
        &self.open[&seq]
    }

    /// Gives all open requests, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &OpenRequest> {
        self.open.values().map(|open| &**open)
    }

    pub fn oldest(&self) -> Option<u64> {
        self.open.keys().next().copied()
    }

    pub fn mark_ambiguous(&mut self, seq: u64) {
        self.open.entry(seq).and_modify(|open| open.opening.ambiguous = true);
    }

    pub fn mark_repeated(&mut self, seq: u64) {
        if let Some(mut open) = self.remove(seq) {
            open.opening.repeated = true;
            self.insert(open);
        }
    }

    pub fn note_cancellation(&mut self, seq: u64, ending: Ending) {
        self.open.entry(seq).and_modify(|open| open.cancellation = Some(Box::new(ending)));
    }

    pub fn add_progress(&mut self, cx: &Context, seq: u64, step: Progress) {
        let Some(open) = self.open.get_mut(&seq) else { return };
        let has_room = self.held_bytes < MAX_HELD_BYTES;
        self.held_bytes -= open.held_bytes();
        progress::add(cx, &mut open.opening, step, has_room);
        self.held_bytes += open.held_bytes();
    }

    pub fn set_fallback(&mut self, seq: u64, deadline: Timestamp, ending: Ending) {
        if let Some(open) = self.remove(seq) {
            self.insert(OpenRequest { fallback: Some((deadline, Box::new(ending))), ..open });
        }
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.deadlines.first().map(|(deadline, _)| *deadline)
    }

    /// A request that must end now: one whose fallback is due, or the oldest if there are too many.
    pub fn next_due(&self, cx: &Context) -> Option<u64> {
        match self.deadlines.first() {
            Some((deadline, seq)) if *deadline <= cx.now => Some(*seq),
            _ if self.open.len() > cx.header.max_in_flight => self.oldest(),
            _ => None,
        }
    }

    pub fn restore(&mut self, state: &State) {
        if let State::Call(stored) = state {
            self.remove(stored.seq);
            self.insert(OpenRequest::restore(stored));
        }
    }
}

/// The key by which a probe is found when its fallback comes.
fn probe_key(open: &OpenRequest) -> Option<By<'_>> {
    let request = &open.opening.request;
    match (request.method(), &open.fallback) {
        (DISCOVER, None) => Some(By::Discovery(request.session.as_deref())),
        (INITIALIZE, Some((_, ending))) if ending.outcome == Outcome::Error => {
            wait_after_refusal(request, ending.http_status()).map(|_| By::RefusedHandshake)
        }
        _ => None,
    }
}
