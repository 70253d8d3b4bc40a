//! Writes records to the recording and to the tee log. Either may be off, or fail, without the other.

use std::fs::File;
use std::mem::take;
use std::time::Duration;

use log::warn;
use toolspan_core::record::{Entry, Gap, GapReason, Record};
use toolspan_core::text::counted;
use toolspan_store::tee::Tee;
use toolspan_store::writer::Writer;

/// A long batch is written in pieces of about this many bytes or records, whichever comes first.
const PIECE_BYTES: usize = 256 << 10;
const PIECE_RECORDS: usize = 256;

/// An amount of traffic.
#[derive(Clone, Copy, Default)]
struct Traffic {
    messages: u64,
    bytes: u64,
}

impl Traffic {
    /// The traffic that would go unmentioned without this entry.
    fn of(entry: &Entry) -> Self {
        let (messages, bytes) = match entry {
            Entry::Message(message) => (1, message.bytes),
            Entry::ModelRequest(request) => (1, request.bytes),
            Entry::ModelResponse(response) => (1, response.bytes),
            Entry::Gap(gap) => (gap.messages.unwrap_or_default(), gap.bytes),
            _ => (0, 0),
        };
        Self { messages, bytes }
    }
}

pub struct RecordSinks {
    recording: Option<Writer>,
    tee: Option<Tee>,
    /// The tee log always gets bodies and stderr. The recording gets them only if content is captured.
    captures_content: bool,
    for_recording: Vec<u8>,
    /// Where each line of `for_recording` ends, and the traffic that it describes.
    line_ends: Vec<(usize, Traffic)>,
    /// What could not be written to the recording, and has no gap record yet.
    unrecorded: Traffic,
    for_tee: Vec<u8>,
    unwritten_records: usize,
    /// The size of the messages that were left out of the tee log since it last had room.
    missing_from_tee: u64,
}

impl RecordSinks {
    pub fn new(recording: Option<Writer>, tee: Option<Tee>, captures_content: bool) -> Self {
        Self {
            recording,
            tee,
            captures_content,
            for_recording: Vec::new(),
            line_ends: Vec::new(),
            unrecorded: Traffic::default(),
            for_tee: Vec::new(),
            unwritten_records: 0,
            missing_from_tee: 0,
        }
    }

    pub fn add(&mut self, record: &Record) {
        self.unwritten_records += 1;
        self.add_to_tee(record);
        let is_recorded = self.captures_content || !matches!(record.entry, Entry::Stderr);
        if self.recording.is_some() && is_recorded {
            record.write_line(&mut self.for_recording, self.captures_content);
            self.line_ends.push((self.for_recording.len(), Traffic::of(&record.entry)));
        }
    }

    pub fn wants_flush(&self) -> bool {
        self.unwritten_records >= PIECE_RECORDS
            || self.for_recording.len() + self.for_tee.len() > PIECE_BYTES
    }

    /// How much the next flush will add to the recording.
    pub fn unwritten_bytes(&self) -> u64 {
        self.for_recording.len() as u64
    }

    pub fn flush(&mut self) {
        if let Some(tee) = &self.tee
            && !self.for_tee.is_empty()
        {
            tee.write(take(&mut self.for_tee));
        }
        if let Some(recording) = &mut self.recording
            && !self.for_recording.is_empty()
        {
            let written = recording.write(&self.for_recording);
            for (_, lost) in self.line_ends.drain(..).filter(|(end, _)| *end > written) {
                self.unrecorded.messages += lost.messages;
                self.unrecorded.bytes += lost.bytes;
            }
        }
        self.for_recording.clear();
        self.for_recording.shrink_to(2 * PIECE_BYTES);
        self.unwritten_records = 0;
    }

    pub fn share_space_among(&mut self, writers: u64) {
        if let Some(recording) = &mut self.recording {
            recording.share_space_among(writers);
        }
    }

    pub fn wants_new_segment(&self) -> bool {
        self.recording.as_ref().is_some_and(Writer::wants_new_segment)
    }

    pub fn start_segment(&mut self, after_seq: u64, opening: &[u8]) {
        if let Some(recording) = &mut self.recording {
            recording.start_segment(after_seq, opening);
        }
    }

    pub fn check_for_deletion(&mut self) {
        if let Some(recording) = &mut self.recording {
            recording.check_for_deletion();
        }
    }

    /// If the recording is interrupted, says how long it is until a new segment should be tried.
    pub fn retry_wait(&self) -> Option<Duration> {
        self.recording.as_ref()?.retry_wait()
    }

    /// Gives the gap that describes what the recording lacks, if it lacks any traffic.
    pub fn take_gap(&mut self) -> Option<Gap> {
        let Traffic { messages, bytes } = take(&mut self.unrecorded);
        (messages > 0 || bytes > 0)
            .then(|| Gap { messages: Some(messages), ..Gap::new(GapReason::Unrecorded, bytes) })
    }

    pub fn take_lock(&mut self) -> Option<File> {
        self.recording.as_mut()?.take_lock()
    }

    pub fn finish(self) {
        if let messages @ 1.. = self.unrecorded.messages {
            warn!("the recording lacks its last {}", counted(messages, "message"));
        }
        if let Some(tee) = self.tee {
            tee.finish();
        }
    }

    /// While the tee log is too far behind, records are left out of it. A gap then takes their place.
    fn add_to_tee(&mut self, record: &Record) {
        let Some(tee) = &self.tee else { return };
        if !tee.has_room() && !matches!(record.entry, Entry::Exit(_)) {
            self.missing_from_tee += Traffic::of(&record.entry).bytes;
            return;
        }
        if let bytes @ 1.. = take(&mut self.missing_from_tee) {
            let entry = Entry::Gap(Gap::new(GapReason::Overload, bytes));
            let gap = Record { seq: record.seq - 1, entry, body: None, ..*record };
            gap.write_line(&mut self.for_tee, false);
        }
        record.write_line(&mut self.for_tee, true);
    }
}

pub fn lines_of(records: &[Record]) -> Vec<u8> {
    let mut lines = Vec::new();
    for record in records {
        record.write_line(&mut lines, false);
    }
    lines
}
