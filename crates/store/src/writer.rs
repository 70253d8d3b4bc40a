//! Writes this process's recording, segment by segment.
//!
//! After a failed write, records are discarded until a new segment can be started. Only the first failure
//! prints a notice. If the recording is deleted, the next segment makes its folder again.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use log::warn;

use crate::folder::Recording;
use crate::retention::Retention;

/// How long to wait after a failed write before trying a new segment.
const RETRY_WAIT: Duration = Duration::from_secs(1);

pub struct Writer {
    recording: Recording,
    retention: Retention,
    segment_bytes: u64,
    /// Tells other processes that the recording is still being written.
    lock: Option<File>,
    /// This is `None` after a failure.
    segment: Option<File>,
    path: PathBuf,
    was_deleted: bool,
    opened: Instant,
    opening_bytes: u64,
    record_bytes: u64,
    has_failed: bool,
}

impl Writer {
    /// `opening` holds the lines that the first segment begins with.
    pub fn start(recording: Recording, lock: File, retention: Retention, opening: &[u8]) -> Self {
        let mut writer = Self {
            recording,
            retention,
            segment_bytes: retention.segment_bytes,
            lock: Some(lock),
            segment: None,
            path: PathBuf::new(),
            was_deleted: false,
            opened: Instant::now(),
            opening_bytes: 0,
            record_bytes: 0,
            has_failed: false,
        };
        writer.start_segment(0, opening);
        writer
    }

    /// Gives the number of bytes that reached the file.
    pub fn write(&mut self, lines: &[u8]) -> usize {
        self.record_bytes += lines.len() as u64;
        let mut written = 0;
        while written < lines.len()
            && let Some(file) = &mut self.segment
        {
            match file.write(&lines[written..]) {
                Ok(0) => self.fail(&ErrorKind::WriteZero.into()),
                Ok(bytes) => written += bytes,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => self.fail(&error),
            }
        }
        written
    }

    /// Writes to a deleted file succeed, so only a look at the folder shows that nobody can read them.
    pub fn check_for_deletion(&mut self) {
        let is_gone = |path: &PathBuf| matches!(path.try_exists(), Ok(false));
        if self.segment.is_some() && (is_gone(&self.path) || is_gone(&self.recording.lock_path())) {
            warn!("{} was deleted, so recording starts again", self.recording.0.display());
            self.segment = None;
            self.was_deleted = true;
        }
    }

    /// How long it is until a new segment should be tried. `None` means that records are being written.
    pub fn retry_wait(&self) -> Option<Duration> {
        match self.segment {
            Some(_) => None,
            None if self.was_deleted => Some(Duration::ZERO),
            None => Some(RETRY_WAIT.saturating_sub(self.opened.elapsed())),
        }
    }

    pub fn take_lock(&mut self) -> Option<File> {
        self.lock.take()
    }

    /// Segments get smaller as more processes record, because nobody can delete the open ones.
    pub fn share_space_among(&mut self, writers: u64) {
        self.segment_bytes = self.retention.segment_bytes_among(writers);
    }

    pub fn wants_new_segment(&self) -> bool {
        if let Some(wait) = self.retry_wait() {
            return wait.is_zero();
        }
        // The records must outgrow the opening, or large openings would be most of what is written.
        self.record_bytes > self.segment_bytes.max(self.opening_bytes)
            || self.record_bytes > 0 && self.opened.elapsed() > self.retention.segment_age
    }

    pub fn start_segment(&mut self, after_seq: u64, opening: &[u8]) {
        self.opened = Instant::now();
        self.opening_bytes = opening.len() as u64;
        self.record_bytes = 0;
        self.was_deleted = false;
        self.path = self.recording.segment_path(after_seq);
        match self.open_segment(after_seq, opening) {
            Ok(file) => {
                self.segment = Some(file);
                self.recording.set_cut(false);
            }
            Err(error) => self.fail(&error),
        }
    }

    fn open_segment(&mut self, after_seq: u64, opening: &[u8]) -> io::Result<File> {
        if !self.recording.lock_path().exists() {
            self.lock = Some(self.recording.create()?);
        }
        let mut file = self.recording.create_segment(after_seq)?;
        // Half an opening would make a reader forget the calls that were open.
        file.write_all(opening).inspect_err(|_| _ = fs::remove_file(&self.path))?;
        Ok(file)
    }

    fn fail(&mut self, error: &io::Error) {
        self.segment = None;
        self.opened = Instant::now();
        self.recording.set_cut(true);
        if !std::mem::replace(&mut self.has_failed, true) {
            warn!(
                "cannot record to {}: {error}. Traffic is not affected.",
                self.recording.0.display()
            );
        }
    }
}
