//! Keeps the recordings within the limits on their age and size.
//!
//! It deletes whole segments, and never the one that a running process is writing. Sizes are disk
//! use. A sweep leaves room for all that the running processes may write before they sweep again.

use std::fs;
use std::io::Write;
use std::time::{Duration, SystemTime};

use toolspan_core::record::EventOffset;

use crate::files::{BLOCK_BYTES, bytes_under, children, disk_use, private_file};
use crate::folder::{Recording, Segment, Store, index_path};

const MIN_SEGMENT_BYTES: u64 = 16 << 10;
const MAX_SEGMENT_BYTES: u64 = 8 << 20;
/// A block each for the folder, one segment and the acknowledged position.
const MIN_RECORDING_BYTES: u64 = 12 << 10;
/// The segments that are being written share the size limit divided by this.
const OPEN_SEGMENTS_DIVISOR: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub age: Duration,
    pub bytes: u64,
    /// The size of a segment while no other process is recording.
    pub segment_bytes: u64,
    pub segment_age: Duration,
}

struct Candidate {
    /// Segments that the collector has not acknowledged are deleted last.
    is_unsent: bool,
    written: SystemTime,
    /// This includes the segment's index. For a last segment, it also includes the recording's folder
    /// and its other files.
    bytes: u64,
    is_last: bool,
    recording: Recording,
    segment: Segment,
}

impl Candidate {
    /// Fails if a process may still be writing the segment.
    fn try_delete(&self, on_unsent: &mut impl FnMut(&Recording, &Segment, bool)) -> bool {
        let lock = self.recording.claim();
        if lock.is_none() && self.is_last {
            return false;
        }
        if lock.is_some() && self.is_unsent {
            on_unsent(&self.recording, &self.segment, self.is_last);
        }
        _ = fs::remove_file(&self.segment.path);
        _ = fs::remove_file(index_path(&self.segment.path));
        if lock.is_some() && self.recording.segments().is_empty() {
            _ = fs::remove_dir_all(&self.recording.0);
        }
        true
    }
}

impl Retention {
    /// The segment that is being written cannot be deleted, so segments get a fraction of each limit.
    pub fn new(age: Duration, bytes: u64) -> Self {
        Self {
            age,
            bytes,
            segment_bytes: (bytes / OPEN_SEGMENTS_DIVISOR)
                .clamp(MIN_SEGMENT_BYTES, MAX_SEGMENT_BYTES),
            segment_age: age / 8,
        }
    }

    /// The size of a segment while `writers` processes are recording.
    pub fn segment_bytes_among(self, writers: u64) -> u64 {
        let share = self.bytes / OPEN_SEGMENTS_DIVISOR / writers.max(1);
        share.max(MIN_SEGMENT_BYTES).min(self.segment_bytes)
    }

    /// How much each of `writers` processes may write after a sweep, before it must sweep again.
    pub fn room_among(self, writers: u64) -> u64 {
        // Files take whole blocks, and a new segment begins a block of its own.
        self.segment_bytes_among(writers).saturating_sub(2 * BLOCK_BYTES)
    }

    /// Deletes the segments that are too old, and then more until the rest fit the size limit. Gives
    /// the number of processes that are recording.
    ///
    /// `on_unsent` is called before an unsent segment of a finished recording is deleted. Its last
    /// argument says whether that is the recording's last segment.
    pub fn sweep(
        self,
        store: &Store,
        mut on_unsent: impl FnMut(&Recording, &Segment, bool),
    ) -> u64 {
        let is_old = |time: SystemTime| time.elapsed().is_ok_and(|age| age > self.age);
        let mut candidates = Vec::new();
        let mut writers = 0;
        for recording in self.delete_surplus(store, &mut on_unsent) {
            let segments = candidates_in(&recording);
            if segments.is_empty()
                && fs::metadata(&recording.0).and_then(|folder| folder.modified()).is_ok_and(is_old)
                && let Some(_lock) = recording.claim()
            {
                _ = fs::remove_dir_all(&recording.0);
            }
            // A recording with no segment may not be locked yet, and asking could make that fail.
            if !segments.is_empty() && !recording.is_over() {
                writers += 1;
            }
            candidates.extend(segments);
        }
        candidates.sort_by_key(|candidate| {
            (!is_old(candidate.written), candidate.is_unsent, candidate.written)
        });
        let mut total: u64 = candidates.iter().map(|candidate| candidate.bytes).sum();
        total += fs::metadata(store.runs()).map_or(0, |folder| disk_use(&folder));
        // A process may not know of those that started after it, so the n-th may count only n writers.
        // Even with none, the next process needs room.
        total += (1..=writers.max(1)).map(|known| self.segment_bytes_among(known)).sum::<u64>();
        for candidate in candidates {
            if total <= self.bytes && !is_old(candidate.written) {
                break;
            }
            if candidate.try_delete(&mut on_unsent) {
                total -= candidate.bytes;
            }
        }
        _ = fs::remove_file(store.unswept());
        writers
    }

    /// Deletes the recordings that could not fit however small they are, and gives the rest. It measures
    /// nothing first, so even a short run makes progress on a folder that is far too full.
    fn delete_surplus(
        self,
        store: &Store,
        on_unsent: &mut impl FnMut(&Recording, &Segment, bool),
    ) -> Vec<Recording> {
        let mut recordings = store.recordings();
        let mut surplus =
            (recordings.len() as u64).saturating_sub(self.bytes / MIN_RECORDING_BYTES);
        for spares_unsent in [true, false] {
            recordings.retain(|recording| {
                if surplus == 0 || spares_unsent && recording.sent() != EventOffset::END {
                    return true;
                }
                let segments = candidates_in(recording);
                let is_deleted = !segments.is_empty()
                    && recording.is_over()
                    && segments.iter().all(|segment| segment.try_delete(on_unsent));
                surplus -= u64::from(is_deleted);
                !is_deleted
            });
        }
        recordings
    }

    /// Notes that the process of `own` wants to exit before its sweep has finished, and says whether it may.
    ///
    /// A sweep of thousands of recordings outlasts a short run. So when such runs have used half of the
    /// room that the last whole sweep left, one of them has to wait.
    pub fn try_defer_sweep(self, store: &Store, own: &Recording) -> bool {
        let added = candidates_in(own).last().map_or(0, |last| last.bytes);
        let earlier = fs::read_to_string(store.unswept()).unwrap_or_default();
        let earlier = earlier.lines().filter_map(|line| line.parse().ok());
        if earlier.fold(added, u64::saturating_add) > self.segment_bytes / 2 {
            _ = fs::remove_file(store.unswept());
            return false;
        }
        let file = private_file().create(true).append(true).open(store.unswept());
        file.and_then(|mut file| file.write_all(format!("{added}\n").as_bytes())).is_ok()
    }
}

/// The disk use of the recording's folder and of all its files but the segments and their indexes.
fn overhead_of(recording: &Recording) -> u64 {
    let others = children(&recording.0)
        .filter(|path| path.extension().is_none_or(|end| end != "jsonl" && end != "index"));
    let folder = fs::metadata(&recording.0).map_or(0, |folder| disk_use(&folder));
    folder + others.map(|path| bytes_under(&path)).sum::<u64>()
}

fn candidates_in(recording: &Recording) -> Vec<Candidate> {
    let (segments, sent) = (recording.segments(), recording.sent());
    let ends = segments.iter().skip(1).map(|next| Some(next.after_seq)).chain([None]);
    let candidate = |(segment, end): (&Segment, Option<u64>)| {
        let file = fs::metadata(&segment.path).ok()?;
        Some(Candidate {
            is_unsent: sent.seq < end.map_or(u64::MAX, |end| end.saturating_add(1)),
            written: file.modified().ok()?,
            bytes: disk_use(&file)
                + bytes_under(&index_path(&segment.path))
                + if end.is_none() { overhead_of(recording) } else { 0 },
            is_last: end.is_none(),
            recording: recording.clone(),
            segment: segment.clone(),
        })
    };
    segments.iter().zip(ends).filter_map(candidate).collect()
}

#[cfg(test)]
mod tests;
