//! The layout of the state folder, and the locks that let processes share it.
//!
//! ```text
//! key                        The key for hashing arguments
//! prices.json                The price list that `toolspan prices update` stored
//! unswept                    The bytes added by each process that exited before its sweep had finished
//! backups/TIME-RANDOM-FILE   A host's config as it was before an edit
//! bundles/NAME/              The certificate bundles of one `toolspan agent`
//! taps/TIME-ID               The pending tool calls of a model tap
//! runs/TIME-ID/              A recording
//! runs/TIME-ID/SEQ.jsonl     A segment. SEQ is the number of the record before its first one.
//! runs/TIME-ID/SEQ.index     A cache of that segment's events
//! runs/TIME-ID/lock          Held by the recording's process, and later by one that sends or deletes it
//! runs/TIME-ID/sent          The position up to which the collector has acknowledged the spans
//! runs/TIME-ID/answered      The ranges after that position that it has acknowledged too, if any
//! runs/TIME-ID/cut           Present while the process cannot write its records
//! runs/TIME-ID/board         The next version of a model tap's file in taps/, while it is written
//! ```

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use toolspan_core::ids::RecordingId;
use toolspan_core::record::EventOffset;

use crate::files::{LOCK_PAUSE, LOCK_TRIES, age_of, children, create_private_folder, private_file};

#[derive(Clone, Debug)]
pub struct Store(pub PathBuf);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Recording(pub PathBuf);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Segment {
    pub after_seq: u64,
    pub path: PathBuf,
}

impl Store {
    /// Makes a recording's folder, and locks it for as long as the returned file is open.
    pub fn create_recording(
        &self,
        recording: RecordingId,
        began: Timestamp,
    ) -> io::Result<(Recording, File)> {
        let folder = self.folder_of(recording, began);
        let lock = folder.create()?;
        Ok((folder, lock))
    }

    pub fn folder_of(&self, recording: RecordingId, began: Timestamp) -> Recording {
        self.recording(format!("{}-{recording}", began.strftime("%Y%m%dT%H%M%SZ")))
    }

    pub fn recording(&self, name: impl AsRef<Path>) -> Recording {
        Recording(self.runs().join(name))
    }

    pub(crate) fn runs(&self) -> PathBuf {
        self.0.join("runs")
    }

    pub(crate) fn unswept(&self) -> PathBuf {
        self.0.join("unswept")
    }

    pub fn price_list(&self) -> PathBuf {
        self.0.join("prices.json")
    }

    pub fn backups(&self) -> PathBuf {
        self.0.join("backups")
    }

    pub fn bundles(&self) -> PathBuf {
        self.0.join("bundles")
    }

    pub fn taps(&self) -> PathBuf {
        self.0.join("taps")
    }

    /// Lists the recordings, oldest first.
    pub fn recordings(&self) -> Vec<Recording> {
        let mut recordings: Vec<_> =
            children(&self.runs()).map(Recording).filter(Recording::is_ours).collect();
        recordings.sort();
        recordings
    }
}

impl Recording {
    /// Makes the folder, and locks it for as long as the returned file is open.
    pub(crate) fn create(&self) -> io::Result<File> {
        create_private_folder(&self.0)?;
        let lock = self.open("lock")?;
        // A failure is harmless: where files cannot be locked, no other process can claim the recording.
        _ = lock.try_lock();
        Ok(lock)
    }

    pub(crate) fn lock_path(&self) -> PathBuf {
        self.0.join("lock")
    }

    pub fn segment_path(&self, after_seq: u64) -> PathBuf {
        self.0.join(format!("{after_seq:012}.jsonl"))
    }

    /// Whether the folder is named as toolspan names recordings. Retention deletes no other folder.
    pub fn is_ours(&self) -> bool {
        self.id().is_some()
    }

    pub fn id(&self) -> Option<RecordingId> {
        self.0.file_name()?.to_str()?.split_once("Z-")?.1.parse().ok()
    }

    /// Lists the segments, oldest first.
    pub fn segments(&self) -> Vec<Segment> {
        let segment = |path: PathBuf| {
            let after_seq = path.file_name()?.to_str()?.strip_suffix(".jsonl")?.parse().ok()?;
            Some(Segment { after_seq, path })
        };
        let mut segments: Vec<_> = children(&self.0).filter_map(segment).collect();
        segments.sort();
        segments
    }

    /// The segment that holds the record numbered `seq`, and all later ones.
    pub fn segments_from(&self, seq: u64) -> Vec<PathBuf> {
        let segments = self.segments();
        let first = segments.iter().rposition(|segment| segment.after_seq < seq).unwrap_or(0);
        segments.into_iter().skip(first).map(|segment| segment.path).collect()
    }

    pub fn create_segment(&self, after_seq: u64) -> io::Result<File> {
        private_file().create(true).append(true).open(self.segment_path(after_seq))
    }

    /// Locks the recording, if its process has ended and no other process has claimed it.
    pub fn claim(&self) -> Option<File> {
        let lock = self.open("lock").ok()?;
        for _ in 0..LOCK_TRIES {
            if lock.try_lock().is_ok() {
                return Some(lock);
            }
            if !self.is_over() {
                break;
            }
            // The holder is only asking whether the recording is over, which takes an instant.
            std::thread::sleep(LOCK_PAUSE);
        }
        None
    }

    /// Whether the recording's process has ended. This creates no file. While another process has
    /// claimed the recording, the answer is no.
    pub fn is_over(&self) -> bool {
        File::open(self.lock_path()).map_or(true, |lock| lock.try_lock_shared().is_ok())
    }

    /// The acknowledged position: the offset up to which the collector has answered for the spans.
    pub fn sent(&self) -> EventOffset {
        let read = || {
            let text = fs::read_to_string(self.0.join("sent")).ok()?;
            let (seq, index) = text.trim().split_once(' ')?;
            Some(EventOffset { seq: seq.parse().ok()?, index: index.parse().ok()? })
        };
        read().unwrap_or_default()
    }

    pub fn set_sent(&self, EventOffset { seq, index }: EventOffset) -> io::Result<()> {
        // This is one write of a fixed width, so a kill leaves either the old position or the new one.
        self.open("sent")?.write_all(format!("{seq:020} {index:010}\n").as_bytes())
    }

    pub(crate) fn tap_draft(&self) -> PathBuf {
        self.0.join("board")
    }

    /// Whether the recording stops early, because its last records could not be written.
    pub fn is_cut(&self) -> bool {
        self.0.join("cut").exists()
    }

    /// The flag is an empty file, because even a full disk usually has room for one.
    pub fn set_cut(&self, is_cut: bool) {
        _ = if is_cut { self.open("cut").map(drop) } else { fs::remove_file(self.0.join("cut")) };
    }

    fn open(&self, name: &str) -> io::Result<File> {
        private_file().create(true).truncate(false).open(self.0.join(name))
    }
}

/// Where the index of the segment at `path` is, if it has one.
pub(crate) fn index_path(segment: &Path) -> PathBuf {
    segment.with_extension("index")
}

impl Segment {
    pub fn age(&self) -> Duration {
        age_of(&self.path)
    }
}
