//! Numbers a run's records, writes them, and analyses them.
//!
//! A record is on disk before its events go anywhere, so delivery can always fall back on the file.

use std::sync::Arc;

use jiff::Timestamp;

use super::outputs::Outputs;
use crate::analysis::Run;
use crate::delivery::Delivery;
use crate::recording::header::Header;
use crate::recording::record::{Body, Entry, Gap, Record};

/// A long batch is flushed in pieces of about this many bytes or records.
const FLUSH_BYTES: usize = 256 << 10;
const FLUSH_RECORDS: u64 = 256;

pub struct Journal {
    run: Run,
    outputs: Outputs,
    seq: u64,
    recorded: Vec<u8>,
    teed: Vec<u8>,
    /// The messages that the tee log had no room for, since it last had.
    unteed_bytes: u64,
}

impl Journal {
    pub fn new(header: Arc<Header>, outputs: Outputs) -> Self {
        Self {
            run: Run::new(header),
            outputs,
            seq: 0,
            recorded: Vec::new(),
            teed: Vec::new(),
            unteed_bytes: 0,
        }
    }

    pub fn next_seq(&self) -> u64 {
        self.seq + 1
    }

    pub fn append(&mut self, time: Timestamp, entry: Entry, body: Option<Body>) {
        self.seq += 1;
        let mut record = Record { time, run: self.outputs.run, seq: self.seq, entry, body };
        let captures = self.run.header().spans.capture_content;
        self.tee(&record);
        if self.outputs.recording.is_some() && (captures || !matches!(record.entry, Entry::Stderr))
        {
            record.write_line(&mut self.recorded, captures);
        }
        record.body.take_if(|_| !captures);
        self.run.feed(record);
        if self.recorded.len() + self.teed.len() > FLUSH_BYTES
            || self.seq.is_multiple_of(FLUSH_RECORDS)
        {
            self.flush(time);
        }
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.run.next_deadline()
    }

    pub fn tick(&mut self, now: Timestamp) {
        if self.next_deadline().is_some_and(|deadline| deadline <= now) {
            self.append(now, Entry::Tick, None);
        }
    }

    pub fn flush(&mut self, now: Timestamp) {
        self.write_and_hand_on();
        if self.wants_new_segment() {
            self.start_segment(now);
        }
    }

    pub fn wants_new_segment(&self) -> bool {
        self.outputs.recording.as_ref().is_some_and(|recording| recording.wants_new_segment())
    }

    pub fn finish(mut self) -> Option<Delivery> {
        self.write_and_hand_on();
        self.outputs.finish()
    }

    fn tee(&mut self, record: &Record) {
        let Some(tee) = &self.outputs.tee else { return };
        if !tee.has_room() && !matches!(record.entry, Entry::Exit(_)) {
            self.unteed_bytes += match &record.entry {
                Entry::Message(message) => message.bytes,
                Entry::ModelRequest(request) => request.bytes,
                Entry::ModelResponse(response) => response.bytes,
                _ => 0,
            };
            return;
        }
        if let bytes @ 1.. = std::mem::take(&mut self.unteed_bytes) {
            let entry = Entry::Gap(Gap::overload(bytes, None));
            Record { time: record.time, run: record.run, seq: record.seq - 1, entry, body: None }
                .write_line(&mut self.teed, false);
        }
        record.write_line(&mut self.teed, true);
    }

    fn write_and_hand_on(&mut self) {
        if let Some(tee) = self.outputs.tee.as_ref().filter(|_| !self.teed.is_empty()) {
            tee.write(std::mem::take(&mut self.teed));
        }
        if let Some(recording) =
            self.outputs.recording.as_mut().filter(|_| !self.recorded.is_empty())
        {
            recording.write(&self.recorded);
        }
        self.recorded.clear();
        self.recorded.shrink_to(2 * FLUSH_BYTES);
        self.outputs.hand_on(self.run.events().collect(), self.run.calls_in_flight());
    }

    fn start_segment(&mut self, time: Timestamp) {
        let Some(carry) = self.run.carry() else { return };
        let mut opening = Vec::new();
        for entry in
            [Entry::Start(self.run.header().clone())].into_iter().chain(carry.map(Entry::Carry))
        {
            Record { time, run: self.outputs.run, seq: self.seq, entry, body: None }
                .write_line(&mut opening, false);
        }
        self.outputs.start_segment(self.seq, &opening);
    }
}
