//! Reads one source's files in order, and keeps the last one open while it grows.
//!
//! A recording's segments are read from their indexes, up to the first one that cannot have an index.
//! From there on records are read, because the analysis of one segment can then affect the next.

use std::collections::{BTreeSet, VecDeque};
use std::fs::File;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressBarIter};
use log::warn;
use toolspan_core::analysis::{Replay, Replayed};
use toolspan_core::ids::RecordingId;
use toolspan_core::record::Record;

use super::settings::{Needs, Settings};
use super::source::Source;
use crate::index::FinishedSegment;
use crate::reader::Reader;

/// How many of an index's events are given at a time.
const EVENTS_PER_BATCH: usize = 16;

type Events = Box<dyn Iterator<Item = Replayed> + Send>;

pub struct SourceReader {
    pub source: Source,
    /// The recordings that this reader has given records of, and that the feed has not yet ended.
    pub recordings: BTreeSet<RecordingId>,
    /// Whether the last file may still be written to.
    pub is_growing: bool,
    /// Whether a file had content, but no record.
    pub met_unusable_file: bool,
    pub unread: VecDeque<PathBuf>,
    /// The rest of the current index. This is `None` once records are being read.
    indexed: Option<Events>,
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
            indexed: Some(Box::new(std::iter::empty())),
            reading: None,
            newest: None,
            length: 0,
            progress: progress.clone(),
        };
        reader.add(files);
        reader
    }

    /// Gives the next events from the indexes. After `None`, go on with [`Self::next`].
    pub fn next_indexed(
        &mut self,
        replay: &mut Replay,
        settings: &Settings,
    ) -> Option<Vec<Replayed>> {
        let indexed = self.indexed.as_mut()?;
        let mut events = Vec::with_capacity(EVENTS_PER_BATCH);
        events.extend(indexed.take(EVENTS_PER_BATCH));
        if events.is_empty() {
            self.indexed = self.open_index(replay, settings);
            self.indexed.as_ref()?;
        }
        Some(events)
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

    fn open_index(&mut self, replay: &mut Replay, settings: &Settings) -> Option<Events> {
        let Source::Recording(recording) = &self.source else { return None };
        if matches!(settings.needs, Needs::Everything) {
            return None;
        }
        let next = self.unread.get(1).map(PathBuf::as_path);
        let segment =
            FinishedSegment::new(recording, self.unread.front()?, next, settings.display?)?;
        let index = segment.index()?;
        let records = index.records.clone();
        let mut figures = (0..).map_while(move |at| index.event(at));
        let events: Events = match &settings.needs {
            Needs::Only(is_needed) => {
                let mut needed = Vec::new();
                if figures.any(|replayed| is_needed(&replayed.event)) {
                    segment.analyse(|replayed| {
                        needed.extend(is_needed(&replayed.event).then_some(replayed));
                        Some(())
                    })?;
                }
                Box::new(needed.into_iter())
            }
            _ => Box::new(figures),
        };
        if !replay.try_pass_over(segment.id, records) {
            return None;
        }
        self.progress.inc(segment.bytes);
        self.recordings.insert(segment.id);
        self.unread.pop_front();
        Some(events)
    }

    fn add(&mut self, files: Vec<PathBuf>) {
        let lengths = files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len());
        self.progress.inc_length(lengths.sum());
        self.newest = files.last().cloned().or(self.newest.take());
        self.unread.extend(files);
    }
}
