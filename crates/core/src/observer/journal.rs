//! Turns drafts into numbered records, and feeds those to the analysis.
//!
//! A record is lent to the driver first, and analysed at the next poll. So the driver can write it
//! without a copy being made.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;

use super::notice::Notice;
use super::recorder::Draft;
use crate::analysis::Analyzer;
use crate::ids::{Digest, RecordingId};
use crate::join::Joiner;
use crate::record::carry::Carry;
use crate::record::header::Header;
use crate::record::model::ModelRequest;
use crate::record::{Entry, PreviousState, Record};

/// The queue of drafts shrinks to this capacity whenever it is empty.
const KEPT_DRAFTS: usize = 1024;
/// The most threads that are remembered as seen. At the limit all are forgotten.
const MAX_THREADS: usize = 10_000;

/// Something that the driver must get for the observer, because it needs files. Each is asked for
/// only when the traffic first needs it, so that none slows a server's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Read what was known when this server last ran. No further record comes until it is supplied.
    PreviousState,
    /// Find out whether any model tap is running. No further record comes until it is supplied.
    TapPresence,
    /// Find the last call of this thread in the earlier recordings. This is asked once for each thread.
    EarlierCall(Digest),
}

pub enum Output<'a> {
    /// A record to write. Its events become available after the next poll.
    Record(&'a Record),
    Notice(Notice),
    Need(Need),
}

pub struct Journal {
    recording: RecordingId,
    /// The number of the last record.
    seq: u64,
    /// The record that the driver is looking at.
    lent: Option<Record>,
    pub analyzer: Analyzer,
    pub joiner: Joiner,
    /// Whether any model tap is running. `None` when it has to be asked again.
    pub has_taps: Option<bool>,
    has_previous_state: bool,
    /// The threads that have begun in this process, or have been looked for in earlier ones.
    threads: BTreeSet<Digest>,
    /// What an earlier recording told waits here, to be recorded just before the draft that needed it.
    recalled: Option<Entry>,
}

impl Journal {
    pub fn new(recording: RecordingId, header: Arc<Header>) -> Self {
        Self {
            recording,
            seq: 0,
            lent: None,
            analyzer: Analyzer::new(header),
            joiner: Joiner::default(),
            has_taps: None,
            has_previous_state: false,
            threads: BTreeSet::new(),
            recalled: None,
        }
    }

    pub fn handle_previous_state(&mut self, previous: Option<PreviousState>) {
        self.has_previous_state = true;
        self.recalled = previous.map(Entry::PreviousState);
    }

    pub fn handle_earlier_call(&mut self, call: Option<Carry>) {
        self.recalled = call.map(Entry::Resumed);
    }

    /// Gives the next record, or else what is needed before it can be made.
    pub fn poll(&mut self, drafts: &mut VecDeque<Draft>) -> Option<Output<'_>> {
        if let Some(mut record) = self.lent.take() {
            // The analysis may hold the record back, so a body that it will not read is freed now.
            if !self.analyzer.header().spans.capture_content {
                record.body = None;
            }
            self.analyzer.feed(record);
        }
        let Some(next) = drafts.front() else {
            drafts.shrink_to(KEPT_DRAFTS);
            return None;
        };
        if let Some(need) = self.need_for(next) {
            return Some(Output::Need(need));
        }
        let draft = match self.recalled.take() {
            Some(entry) => Draft::new(next.time, entry),
            None => drafts.pop_front()?,
        };
        let record = self.number(draft);
        Some(Output::Record(self.lent.insert(record)))
    }

    pub fn segment_opening(&self, time: Timestamp) -> Option<Vec<Record>> {
        let mut entries = vec![Entry::Start(self.analyzer.header().clone())];
        if self.seq > 0 {
            entries.extend(self.analyzer.carry()?.map(Entry::Carry));
        }
        let (recording, seq) = (self.recording, self.seq);
        let record = |entry| Record { time, recording, seq, entry, body: None };
        Some(entries.into_iter().map(record).collect())
    }

    fn need_for(&mut self, draft: &Draft) -> Option<Need> {
        if let Entry::ModelRequest(request) = &draft.entry {
            return self.need_for_thread(request);
        }
        let Entry::Message(message) = &draft.entry else { return None };
        if !self.has_previous_state && message.is_about_tools() {
            return Some(Need::PreviousState);
        }
        let is_joinable = self.joiner.accepts(message, &self.analyzer.header().spans);
        (is_joinable && self.has_taps.is_none()).then_some(Need::TapPresence)
    }

    /// A tap may serve many agents that begin with a made-up history, so it looks back only by an id.
    fn need_for_thread(&mut self, request: &ModelRequest) -> Option<Need> {
        let (layout, header) = (request.layout()?, self.analyzer.header());
        if self.threads.len() >= MAX_THREADS {
            self.threads.clear();
        }
        let is_new = self.threads.insert(layout.thread);
        let has_id = request.conversation.is_some();
        let can_be_found = has_id
            || header.listen.is_none()
                && request.previous_response.is_none()
                && !request.offers_no_tools;
        let is_resumed = is_new && !layout.is_first && !header.spans.api_calls;
        (is_resumed && can_be_found && (request.compaction || !request.is_side_call()))
            .then_some(Need::EarlierCall(layout.thread))
    }

    /// Gives the draft its number. If a `join` record will follow, it flags the message as waiting
    /// for that.
    fn number(&mut self, Draft { time, mut entry, body }: Draft) -> Record {
        self.seq += 1;
        if let Entry::Message(message) = &mut entry
            && self.has_taps == Some(true)
            && self.joiner.accepts(message, &self.analyzer.header().spans)
        {
            self.joiner.add(self.seq, message, time);
            message.joining = true;
        }
        Record { time, recording: self.recording, seq: self.seq, entry, body }
    }
}
