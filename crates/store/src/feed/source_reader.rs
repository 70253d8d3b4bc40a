//! Reads one source's files in order, and keeps the last one open while it grows.

use std::collections::{BTreeSet, VecDeque};
use std::fs::File;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressBarIter};
use log::warn;
use toolspan_core::ids::RecordingId;
use toolspan_core::record::Record;

use super::source::Source;
use crate::reader::Reader;

pub struct SourceReader {
    pub source: Source,
    /// The recordings that this reader has given records of, and that the feed has not yet ended.
    pub recordings: BTreeSet<RecordingId>,
    /// Whether the last file may still be written to.
    pub is_growing: bool,
    /// Whether a file had content, but no record.
    pub met_unusable_file: bool,
    unread: VecDeque<PathBuf>,
    reading: Option<(PathBuf, Reader<ProgressBarIter<File>>)>,
    newest: Option<PathBuf>,
    /// The length of `newest` at the last check. A shorter file has been rotated or emptied.
    length: u64,
    progress: ProgressBar,
}

impl SourceReader {
    pub fn new(source: Source, files: Vec<PathBuf>, progress: &ProgressBar) -> Self {
        let mut reader = Self {
            source,
            recordings: BTreeSet::new(),
            is_growing: true,
            met_unusable_file: false,
            unread: VecDeque::new(),
            reading: None,
            newest: None,
            length: 0,
            progress: progress.clone(),
        };
        reader.add(files);
        reader
    }

    /// Gives the next readable record. It prints one notice for each damaged file.
    pub fn next(&mut self) -> Option<Record> {
        loop {
            if let Some((path, reader)) = &mut self.reading {
                reader.is_growing = self.is_growing && self.unread.is_empty();
                if let Some(record) = reader.next() {
                    self.recordings.insert(record.recording);
                    return Some(record);
                }
                self.met_unusable_file |= reader.is_unusable();
                if let Some(damage) = reader.new_damage() {
                    self.progress.suspend(|| {
                        warn!("{}: {damage}", path.display());
                        log::logger().flush();
                    });
                }
                if reader.is_growing {
                    return None;
                }
            }
            self.reading = None;
            let path = self.unread.pop_front()?;
            self.reading = File::open(&path)
                .inspect_err(|error| {
                    self.met_unusable_file = true;
                    warn!("cannot read {}: {error}", path.display());
                })
                .ok()
                .map(|file| (path, Reader::new(self.progress.wrap_read(file))));
        }
    }

    /// Looks for a recording's new segments, or starts a log again if it was rotated or emptied.
    pub fn look_for_more(&mut self) {
        if let Source::Recording(recording) = &self.source {
            let paths = recording.segments().into_iter().map(|segment| segment.path);
            self.add(paths.filter(|path| Some(path) > self.newest.as_ref()).collect());
        } else if let Some(log) = &self.newest
            && let Ok(file) = log.metadata()
            && file.len() < std::mem::replace(&mut self.length, file.len())
        {
            self.unread.push_back(log.clone());
        }
    }

    fn add(&mut self, files: Vec<PathBuf>) {
        let lengths = files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len());
        self.progress.inc_length(lengths.sum());
        self.newest = files.last().cloned().or(self.newest.take());
        self.unread.extend(files);
    }
}
