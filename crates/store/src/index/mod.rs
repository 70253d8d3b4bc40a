//! Caches the events of a finished segment in a file beside it, so that they need not be worked out again.
//!
//! An index is used only if its stamp fits: the same build of toolspan made it, from the same file and
//! with the same options. Any other index is built again. Failing to store one is no error.

mod call;
mod format;

use std::fs::{self, Metadata};
use std::io::Write;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::LazyLock;

use toolspan_core::analysis::{DisplayOptions, Replay, Replayed};
use toolspan_core::event::Outcome;
use toolspan_core::ids::RecordingId;
use toolspan_core::record::{Entry, Record};

use self::format::Builder;
pub use self::format::Index;
use crate::files::private_file;
use crate::folder::{Recording, index_path};
use crate::reader::Reader;
use crate::replay::outcome_of_open_calls;

/// A smaller last segment is as quick to read as an index, which would take a block of its own.
const MIN_SEGMENT_BYTES: u64 = 16 << 10;
/// A larger segment gets no index, since all of its events would be in memory at once.
const MAX_SEGMENT_BYTES: u64 = 64 << 20;

/// Tells builds of toolspan apart, since any change to the analysis can change the events.
static BUILD: LazyLock<Option<String>> = LazyLock::new(|| {
    let program = std::env::current_exe().and_then(fs::metadata).ok()?;
    Some(format!("{} {}", env!("CARGO_PKG_VERSION"), version_of(&program)?))
});

/// A segment that will not grow, and whose events depend on no other segment's records.
pub struct FinishedSegment<'a> {
    pub id: RecordingId,
    pub bytes: u64,
    path: &'a Path,
    end: End,
    display: DisplayOptions,
    stamp: String,
}

enum End {
    /// The `start` record of the next segment, which takes over the open calls.
    Continued(Box<Record>),
    /// The recording is over, and its open calls get this outcome.
    Last(Outcome),
}

impl<'a> FinishedSegment<'a> {
    /// `next` is the segment that will be read after the one at `path`.
    pub fn new(
        recording: &Recording,
        path: &'a Path,
        next: Option<&Path>,
        display: DisplayOptions,
    ) -> Option<Self> {
        let (id, file) = (recording.id()?, path.metadata().ok()?);
        let least = if next.is_some() { 0 } else { MIN_SEGMENT_BYTES };
        if !(least..=MAX_SEGMENT_BYTES).contains(&file.len()) {
            return None;
        }
        let (end, ending) = match next {
            Some(next) => {
                (End::Continued(Reader::open(next).ok()?.next().filter(is_start)?.into()), None)
            }
            None if recording.is_over() && recording.segments().last()?.path == path => {
                let outcome = outcome_of_open_calls(recording);
                (End::Last(outcome), Some(outcome))
            }
            None => return None,
        };
        // The segment may have grown until it was seen to be finished.
        let file = path.metadata().ok()?;
        // An index holds errors and logs, so it cannot serve a reader that hides content.
        let DisplayOptions { large_result, hides_content: false, .. } = display else {
            return None;
        };
        let stamp =
            format!("{} {} {ending:?} {large_result:?}", BUILD.as_ref()?, version_of(&file)?);
        Some(Self { id, bytes: file.len(), path, end, display, stamp })
    }

    /// Reads the segment's index, or builds it. Gives `None` if the segment cannot have one.
    pub fn index(&self) -> Option<Index> {
        self.stored_index().or_else(|| {
            let mut builder = Builder::default();
            let records = self.analyse(|replayed| builder.add(replayed))?;
            let bytes = builder.finish(&self.stamp, records)?;
            let index = Index::decode(&bytes[..], &self.stamp)?;
            _ = self.store(&bytes);
            Some(index)
        })
    }

    /// Gives `take` each event, whole, and returns the numbers of the segment's records. It stops
    /// with `None` if `take` does, or if the segment is damaged or holds model calls.
    pub fn analyse(
        &self,
        mut take: impl FnMut(Replayed) -> Option<()>,
    ) -> Option<RangeInclusive<u64>> {
        let mut reader = Reader::open(self.path).ok()?;
        let start = reader.next().filter(is_start)?;
        let first = start.seq;
        let mut last = first;
        let mut replay = Replay::new(Some(self.display));
        for record in [start].into_iter().chain(&mut reader) {
            let has_price =
                matches!(record.entry, Entry::ModelRequest(_) | Entry::ModelResponse(_));
            if has_price || record.recording != self.id {
                return None;
            }
            last = last.max(record.seq);
            replay.feed(record).into_iter().try_for_each(&mut take)?;
        }
        let events = match &self.end {
            End::Continued(start) => replay.feed(Record::clone(start)),
            End::Last(outcome) => replay.end(*outcome),
        };
        events.into_iter().try_for_each(take)?;
        // A damaged segment is read in the usual way, so that it gets its notice each time.
        reader.new_damage().is_none().then_some(first..=last)
    }

    fn stored_index(&self) -> Option<Index> {
        let path = Some(index_path(self.path)).filter(|path| path.is_file())?;
        Index::decode(fs::File::open(path).ok()?, &self.stamp)
    }

    /// Another process may see half of the file. Its checksum then fails, as a damaged file's does.
    fn store(&self, bytes: &[u8]) -> std::io::Result<()> {
        let path = index_path(self.path);
        _ = fs::remove_file(&path);
        let written = private_file().create_new(true).open(&path)?.write_all(bytes);
        // Retention may have deleted the segment meanwhile.
        if written.is_err() || !self.path.exists() {
            fs::remove_file(&path)?;
        }
        written
    }
}

fn is_start(record: &Record) -> bool {
    matches!(record.entry, Entry::Start(_))
}

fn version_of(file: &Metadata) -> Option<String> {
    Some(format!("{} {:?}", file.len(), file.modified().ok()?))
}
