//! The way in: feed a run's records in order, then take its events.

use std::collections::VecDeque;
use std::sync::Arc;

use jiff::Timestamp;

use super::Analysis;
use super::event::{Ending, Event, Outcome};
use crate::recording::header::Header;
use crate::recording::message::Message;
use crate::recording::record::{Carry, Entry, Join, Position, Recall, Record, Recount};

/// A file whose recounts or joins are missing must not be held in memory whole.
const MAX_HELD_RECORDS: usize = 100_000;
/// The room that is kept for them, once none are held.
const KEPT_RECORDS: usize = 1024;

pub struct Run {
    analysis: Analysis,
    /// A message whose token counts or parent are not settled yet, and all that followed it.
    held: VecDeque<Record>,
    events: Vec<(Position, Event)>,
}

impl Run {
    pub fn new(header: Arc<Header>) -> Self {
        Self { analysis: Analysis::new(header), held: VecDeque::new(), events: Vec::new() }
    }

    pub fn header(&self) -> &Arc<Header> {
        &self.analysis.header
    }

    pub fn feed(&mut self, record: Record) {
        match record.entry {
            Entry::Recount(recount) => self.recount(recount),
            Entry::Join(join) => self.join(join),
            _ => self.held.push_back(record),
        }
        while let Some(record) = self.next_settled() {
            self.analyse(record);
        }
        if self.held.is_empty() {
            self.held.shrink_to(KEPT_RECORDS);
        }
    }

    /// Ends a run whose records stop without an `exit`. `outcome` is what its open calls get.
    pub fn break_off(&mut self, outcome: Outcome) {
        while let Some(record) = self.held.pop_front() {
            self.analyse(record);
        }
        let analysis = &mut self.analysis;
        analysis.seq += 1;
        analysis.end_all(&Ending::because(analysis.now, outcome, "the recording ended", None));
        analysis.end_all_sessions(false);
        analysis.tell_leftovers();
        self.collect_events();
    }

    pub fn events(&mut self) -> impl Iterator<Item = (Position, Event)> + use<> {
        std::mem::take(&mut self.events).into_iter()
    }

    /// The spans that have begun and not ended. Their outcome is `unobserved`.
    pub fn pending(&self) -> impl Iterator<Item = Event> {
        self.analysis.pending()
    }

    /// What the server's next run should know of this one.
    pub fn to_recall(&self) -> Recall {
        self.analysis.to_recall()
    }

    /// The time of the last record analysed.
    pub fn now(&self) -> Timestamp {
        self.analysis.now
    }

    /// When the run next needs a `tick`, if no other record comes.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.analysis.next_deadline().filter(|_| self.held.is_empty())
    }

    /// Never zero while records are held, since a call may be among them.
    pub fn calls_in_flight(&self) -> usize {
        let open = self.analysis.calls.awaited() + self.analysis.agents.calls_in_flight();
        open.max(usize::from(!self.held.is_empty()))
    }

    /// The state that a new segment must begin with. There is none while records are held.
    pub fn carry(&self) -> Option<impl Iterator<Item = Carry>> {
        self.held.is_empty().then(|| self.analysis.carry())
    }

    fn recount(&mut self, Recount { of, corrected }: Recount) {
        let Some(message) = self.held_message(of) else { return };
        match corrected {
            Some(corrected) => {
                *message = Message {
                    joining: message.joining,
                    joined: message.joined.take(),
                    ..*corrected
                };
            }
            None => message.provisional = false,
        }
    }

    fn join(&mut self, Join { of, to }: Join) {
        if let Some(message) = self.held_message(of) {
            (message.joining, message.joined) = (false, to.map(Box::new));
        }
    }

    fn held_message(&mut self, seq: u64) -> Option<&mut Message> {
        let at = self.held.binary_search_by_key(&seq, |record| record.seq).ok()?;
        if let Entry::Message(message) = &mut self.held[at].entry { Some(message) } else { None }
    }

    fn next_settled(&mut self) -> Option<Record> {
        let is_over = self.held.len() > MAX_HELD_RECORDS;
        let is_open = |record: &Record| match &record.entry {
            Entry::Message(message) => message.provisional || message.joining,
            _ => false,
        };
        self.held.pop_front_if(|record| is_over || !is_open(record))
    }

    fn analyse(&mut self, record: Record) {
        self.analysis.take_in(record);
        self.collect_events();
    }

    fn collect_events(&mut self) {
        let seq = self.analysis.seq;
        // Counting from 1 leaves the default position before every event.
        let positions = (1..).map(|index| Position { seq, index });
        self.events.extend(positions.zip(self.analysis.events.drain(..)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::digest::{Key, RunId};
    use crate::recording::header::Target;

    #[test]
    fn the_room_that_held_records_took_is_given_back() {
        let (time, id) = (Timestamp::UNIX_EPOCH, RunId::random());
        let record = |seq, entry| Record { time, run: id, seq, entry, body: None };
        let header = Header::new("test".into(), Target::Command(Vec::new()), time, Key::ZERO);
        let mut run = Run::new(header.into());
        let message = Message { provisional: true, ..Message::default() };
        run.feed(record(1, Entry::Message(message.into())));
        (2..10_000).for_each(|seq| run.feed(record(seq, Entry::Tick)));
        assert_eq!(run.held.len(), 9_999);
        run.feed(record(10_000, Entry::Recount(Recount { of: 1, corrected: None })));
        assert!(run.held.capacity() <= KEPT_RECORDS);
    }
}
