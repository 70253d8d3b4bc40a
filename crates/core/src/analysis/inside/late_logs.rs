//! Holds back the calls that have just ended. Stderr is another pipe than stdout, so a line that was written
//! before a reply can be read after it.
//!
//! How long a call waits never depends on stderr. A recording that lacks stderr gives the same events.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};

use crate::analysis::context::Context;
use crate::analysis::storable::Storable;
use crate::event::Operation;
use crate::record::carry::State;

const GRACE: SignedDuration = SignedDuration::from_millis(200);
/// The most calls that wait. Beyond it, the oldest goes on at once.
const MAX_WAITING: usize = 64;

/// Each call with the end of its grace, oldest first.
#[derive(Default)]
pub struct AwaitingLogs(VecDeque<(Timestamp, Box<Operation>)>);

impl AwaitingLogs {
    pub fn add(&mut self, cx: &Context, call: Box<Operation>) {
        self.0.push_back((cx.after(GRACE), call));
    }

    /// The calls whose grace lasts until `time`.
    pub fn at(&self, time: Timestamp) -> impl Iterator<Item = &Operation> {
        self.0.iter().filter(move |(deadline, _)| time <= *deadline).map(|(_, call)| &**call)
    }

    pub fn pop_due(&mut self, now: Timestamp) -> Option<Box<Operation>> {
        let is_over_limit = self.0.len() > MAX_WAITING;
        Some(self.0.pop_front_if(|(deadline, _)| is_over_limit || *deadline <= now)?.1)
    }

    pub fn pop_unless_failed(&mut self) -> Option<Box<Operation>> {
        let at = self.0.iter().position(|(_, call)| !call.ending.outcome.is_failure())?;
        Some(self.0.remove(at)?.1)
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        Some(self.0.front()?.0)
    }

    pub fn store(&self) -> impl Iterator<Item = State> {
        self.0.iter().map(|(deadline, call)| State::Ended(*deadline, call.store()))
    }

    pub fn restore(&mut self, state: &State) {
        if let State::Ended(deadline, stored) = state {
            self.0.push_back((*deadline, Storable::restore(stored)));
        }
    }
}
