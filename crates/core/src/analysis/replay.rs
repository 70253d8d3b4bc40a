//! Analyses records that were read from files. They may be from several recordings, mixed together
//! as in a shared tee log.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::analyzer::Analyzer;
use crate::event::{Event, Outcome};
use crate::ids::{Key, RecordingId};
use crate::prices::{Prices, Repricer};
use crate::record::header::{Header, Target};
use crate::record::{Entry, EventOffset, Record};

/// An event, with the recording that it came from.
pub struct Replayed {
    pub recording: RecordingId,
    pub header: Arc<Header>,
    pub offset: EventOffset,
    pub event: Event,
}

#[derive(Default)]
pub struct Replay {
    open: BTreeMap<RecordingId, Analyzer>,
    /// A recording and its tee log hold the same records. This keeps them from counting twice.
    /// It grows by one small entry for each recording that is read.
    last_seq: BTreeMap<RecordingId, u64>,
    display: Option<DisplayOptions>,
    /// Without these, every cost stays as it was recorded.
    prices: Option<Prices>,
    repricers: BTreeMap<RecordingId, Repricer>,
}

/// Asks for events that are shown to a person instead of being exported. They hold every body that
/// the file has, even if the spans had none.
#[derive(Clone, Copy, Default)]
pub struct DisplayOptions {
    /// Replaces each recording's own limit for a large result.
    pub large_result: Option<u64>,
    /// Whether to give the events as if no content had been captured.
    pub hides_content: bool,
    /// Whether even the largest bodies are given whole, as a search needs them.
    pub uncut_bodies: bool,
}

impl Replay {
    pub fn new(display: Option<DisplayOptions>) -> Self {
        Self { display, ..Self::default() }
    }

    /// Prices the model calls again. The user's price replaces a recorded cost, and a list price
    /// fills in a missing one.
    pub fn with_prices(self, prices: Option<Prices>) -> Self {
        Self { prices, ..self }
    }

    pub fn feed(&mut self, record: Record) -> Vec<Replayed> {
        if self.has_seen(&record) {
            return Vec::new();
        }
        let id = record.recording;
        let is_exit = matches!(record.entry, Entry::Exit(_));
        self.last_seq.insert(id, record.seq);
        let Some(mut record) = self.reprice(record) else { return Vec::new() };
        if self.display.is_some_and(|display| display.hides_content) {
            record.remove_content();
        }
        if let Entry::Start(header) = &record.entry {
            // The `carry` records that follow will restore any earlier state.
            let mut analyzer = analyzer_for(header.clone(), self.display);
            analyzer.feed(record);
            let Some(mut earlier) = self.open.insert(id, analyzer) else { return Vec::new() };
            // Records are still held here only if a failed write cut the last segment short.
            earlier.release_held();
            return take_events(id, &mut earlier);
        }
        let without_header = || analyzer_for(Arc::new(stand_in_header(&record)), self.display);
        let analyzer = self.open.entry(id).or_insert_with(without_header);
        analyzer.feed(record);
        let events = take_events(id, analyzer);
        if is_exit {
            self.open.remove(&id);
            self.repricers.remove(&id);
        }
        events
    }

    /// Counts a whole segment's `records` as read, because the caller has their events from elsewhere.
    /// It refuses if some of them have been read, or if they continue an analysis that is under way.
    pub fn try_pass_over(&mut self, id: RecordingId, records: RangeInclusive<u64>) -> bool {
        let is_new = !self.open.contains_key(&id)
            && self.last_seq.get(&id).is_none_or(|last| last <= records.start());
        if is_new {
            self.last_seq.insert(id, *records.end());
        }
        is_new
    }

    /// Ends every recording that has no `exit` record. Their open calls get `outcome`.
    pub fn end(&mut self, outcome: Outcome) -> Vec<Replayed> {
        let recordings: Vec<_> = self.open.keys().copied().collect();
        recordings.into_iter().flat_map(|id| self.end_recording(id, outcome)).collect()
    }

    pub fn end_recording(&mut self, id: RecordingId, outcome: Outcome) -> Vec<Replayed> {
        self.repricers.remove(&id);
        let Some(mut analyzer) = self.open.remove(&id) else { return Vec::new() };
        analyzer.end_without_exit(outcome);
        take_events(id, &mut analyzer)
    }

    /// The recordings that have no `exit` record yet.
    pub fn open_recordings(&self) -> &BTreeMap<RecordingId, Analyzer> {
        &self.open
    }

    fn reprice(&mut self, record: Record) -> Option<Record> {
        let Some(prices) = &self.prices else { return Some(record) };
        let new = || Repricer::new(prices.clone());
        self.repricers.entry(record.recording).or_insert_with(new).reprice(record)
    }

    fn has_seen(&self, record: &Record) -> bool {
        // The records that open a segment repeat the last number of the segment before.
        let opens_segment = matches!(record.entry, Entry::Start(_) | Entry::Carry(_));
        let last = self.last_seq.get(&record.recording);
        last.is_some_and(|last| record.seq < *last || record.seq == *last && !opens_segment)
    }
}

fn analyzer_for(mut header: Arc<Header>, display: Option<DisplayOptions>) -> Analyzer {
    if let Some(display) = display {
        let spans = &mut Arc::make_mut(&mut header).spans;
        spans.capture_content = !display.hides_content;
        spans.whole_bodies = true;
        spans.uncut_bodies = display.uncut_bodies;
        spans.large_result = display.large_result.or(spans.large_result);
    }
    Analyzer::new(header)
}

fn take_events(recording: RecordingId, analyzer: &mut Analyzer) -> Vec<Replayed> {
    let events = analyzer.take_events().into_iter();
    let header = analyzer.header();
    events
        .map(|(offset, event)| Replayed { recording, header: header.clone(), offset, event })
        .collect()
}

/// A header for a file that has lost its first line, as log rotation can cause.
fn stand_in_header(record: &Record) -> Header {
    let seed = Key::ZERO.derive(&[&record.recording.0]);
    Header::new("unknown".into(), Target::Command(Vec::new()), record.time, seed)
}
