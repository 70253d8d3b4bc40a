//! The entry point of the analysis. Feed it a recording's records in order, and take its events.
//!
//! A message can be recorded before its parent is known, and a later `join` record then settles it.
//! Until that record comes, the analyzer holds back the message and all that follows it. In recordings
//! from earlier versions, a `provisional` message waits in the same way for its `recount`.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::Arc;

use jiff::Timestamp;

use super::dispatch::Dispatcher;
use crate::event::log::ExportedLog;
use crate::event::{Event, Outcome};
use crate::ids::Digest;
use crate::record::carry::Carry;
use crate::record::header::Header;
use crate::record::message::Message;
use crate::record::{Entry, EventOffset, Join, PreviousState, Record, Recount};

/// The most records that are held back. Without it, a file that lacks a `join` would fill memory.
const MAX_HELD_RECORDS: usize = 100_000;
/// The queue of held records shrinks to this capacity whenever it is empty.
const KEPT_RECORDS: usize = 1024;

pub struct Analyzer {
    dispatcher: Dispatcher,
    held: VecDeque<Record>,
    events: Vec<(EventOffset, Event)>,
}

impl Analyzer {
    pub fn new(header: Arc<Header>) -> Self {
        Self { dispatcher: Dispatcher::new(header), held: VecDeque::new(), events: Vec::new() }
    }

    pub fn header(&self) -> &Arc<Header> {
        &self.dispatcher.context.header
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

    /// Ends a recording that stops without an `exit` record. Its open calls get `outcome`.
    pub fn end_without_exit(&mut self, outcome: Outcome) {
        self.release_held();
        self.dispatcher.end_without_exit(outcome);
        self.collect_events();
    }

    /// Analyses the held records as they are, because the records that would settle them are missing.
    pub(super) fn release_held(&mut self) {
        while let Some(record) = self.held.pop_front() {
            self.analyse(record);
        }
    }

    pub fn take_events(&mut self) -> Vec<(EventOffset, Event)> {
        take(&mut self.events)
    }

    pub fn take_logs(&mut self) -> Vec<ExportedLog> {
        take(&mut self.dispatcher.context.logs)
    }

    /// The spans that have begun and not ended. Their outcome is `unobserved`.
    pub fn pending(&self) -> impl Iterator<Item = Event> {
        self.dispatcher.pending()
    }

    /// What toolspan should remember when this server next runs.
    pub fn state_to_remember(&self) -> PreviousState {
        self.dispatcher.mcp.state_to_remember()
    }

    /// The time of the last record that was analysed.
    pub fn now(&self) -> Timestamp {
        self.dispatcher.context.now
    }

    /// When the analysis needs a `tick` record, if no other record comes first.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        if self.held.is_empty() { self.dispatcher.next_deadline() } else { None }
    }

    /// How many calls are waiting for a response. It is at least 1 while records are held back,
    /// since a call may be among them.
    pub fn calls_in_flight(&self) -> usize {
        self.dispatcher.calls_in_flight().max(usize::from(!self.held.is_empty()))
    }

    /// The state that a new segment must begin with. `None` while records are held back, because no
    /// segment can begin then.
    pub fn carry(&self) -> Option<impl Iterator<Item = Carry>> {
        self.held.is_empty().then(|| self.dispatcher.carry())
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
            message.joining = false;
            message.joined = to.map(Box::new);
        }
    }

    fn held_message(&mut self, seq: u64) -> Option<&mut Message> {
        let at = self.held.binary_search_by_key(&seq, |record| record.seq).ok()?;
        if let Entry::Message(message) = &mut self.held[at].entry { Some(message) } else { None }
    }

    fn next_settled(&mut self) -> Option<Record> {
        let is_over_limit = self.held.len() > MAX_HELD_RECORDS;
        let is_settled = |record: &Record| match &record.entry {
            Entry::Message(message) => !message.provisional && !message.joining,
            _ => true,
        };
        self.held.pop_front_if(|record| is_over_limit || is_settled(record))
    }

    fn analyse(&mut self, record: Record) {
        self.dispatcher.handle(record);
        self.collect_events();
    }

    fn collect_events(&mut self) {
        let cx = &mut self.dispatcher.context;
        let seq = cx.seq;
        // Indexes start at 1, so that the default offset comes before every event.
        let offsets = (1..).map(|index| EventOffset { seq, index });
        self.events.extend(offsets.zip(cx.events.drain(..)));
    }
}

/// The state of a thread after its last call in one segment's `records`.
pub fn last_call_of(thread: Digest, mut records: impl Iterator<Item = Record>) -> Option<Carry> {
    let Entry::Start(header) = records.next()?.entry else { return None };
    let mut analyzer = Analyzer::new(header);
    for record in records {
        analyzer.feed(Record { body: None, ..record });
        analyzer.events.clear();
    }
    Some(Carry::new(&analyzer.dispatcher.agents.state_to_resume(thread)?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::{Key, RecordingId};
    use crate::record::header::Target;

    #[test]
    fn the_memory_that_held_records_took_is_given_back() {
        let time = Timestamp::UNIX_EPOCH;
        let record =
            |seq, entry| Record { time, recording: RecordingId::ZERO, seq, entry, body: None };
        let header = Header::new("test".into(), Target::Command(Vec::new()), time, Key::ZERO);
        let mut analyzer = Analyzer::new(header.into());
        let message = Message { provisional: true, ..Message::default() };
        analyzer.feed(record(1, Entry::Message(message.into())));
        for seq in 2..10_000 {
            analyzer.feed(record(seq, Entry::Tick));
        }
        assert_eq!(analyzer.held.len(), 9_999);
        analyzer.feed(record(10_000, Entry::Recount(Recount { of: 1, corrected: None })));
        assert!(analyzer.held.capacity() <= KEPT_RECORDS);
    }
}
