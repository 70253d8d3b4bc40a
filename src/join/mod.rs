//! Puts a wrapper's tool calls under the model's, across processes.
//!
//! A tap posts the calls that its model asks for on a board in the state folder. A wrapper only
//! reads boards, so neither can cost the other anything.

mod board;
mod matching;

use std::collections::VecDeque;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

pub use self::board::Board;
use self::matching::Wanted;
use crate::analysis::agents::event::Ask;
use crate::recording::message::{JoinedBy, Message, Side};
use crate::recording::record::Join;
use crate::recording::store::Store;

/// A tap reads its traffic a moment after the host does, so a call may precede its ask by this much.
const ASK_WAIT: SignedDuration = SignedDuration::from_millis(500);
/// A match by arguments waits this long for a rival.
const TIE_WAIT: SignedDuration = SignedDuration::from_millis(50);
const CHECK_INTERVAL: Duration = Duration::from_millis(10);
/// Further calls stay unjoined.
const MAX_WAITING: usize = 1000;

pub struct Joiner {
    store: Store,
    heeds_parents: bool,
    /// Each with its record's number.
    waiting: VecDeque<(u64, Wanted)>,
    /// Looked up once between flushes.
    has_taps: Option<bool>,
}

impl Joiner {
    pub fn new(store: Store, heeds_parents: bool) -> Self {
        Self { store, heeds_parents, waiting: VecDeque::new(), has_taps: None }
    }

    /// Whether a `Join` will follow for this message.
    pub fn enlist(&mut self, seq: u64, message: &Message, now: Timestamp) -> bool {
        let has_parent = message.parent.is_some()
            || message.http.as_ref().is_some_and(|http| http.parent.is_some());
        let may_join = message.from == Side::Client
            && message.method() == "tools/call"
            && !(has_parent && self.heeds_parents)
            && self.waiting.len() < MAX_WAITING
            && *self.has_taps.get_or_insert_with(|| board::all(&self.store).next().is_some());
        if may_join {
            self.waiting.push_back((seq, Wanted::new(message, now)));
        }
        may_join
    }

    /// The joins that are decided. With `is_last_chance`, all are.
    pub fn settle(&mut self, now: Timestamp, is_last_chance: bool) -> Vec<Join> {
        self.has_taps = None;
        if self.waiting.is_empty() {
            return Vec::new();
        }
        let asks: Vec<Ask> = board::all(&self.store).flat_map(|path| board::read(&path)).collect();
        let mut joins = Vec::new();
        self.waiting.retain(|(seq, wanted)| {
            let found = wanted.among(&asks);
            let wait = match found.as_ref().map(|joined| joined.by) {
                Some(JoinedBy::Id) => SignedDuration::ZERO,
                Some(JoinedBy::Arguments) => TIE_WAIT,
                None => ASK_WAIT,
            };
            let is_decided = is_last_chance || now.duration_since(wanted.time).abs() >= wait;
            joins.extend(is_decided.then_some(Join { of: *seq, to: found }));
            !is_decided
        });
        joins
    }

    pub fn next_check(&self) -> Option<Duration> {
        (!self.waiting.is_empty()).then_some(CHECK_INTERVAL)
    }
}
