//! Gives the events in recordings and tee logs, for every command that reads them.
//!
//! A feed is an iterator that ends when it has read all that is written so far. After a
//! [`Feed::refresh`], it continues with new lines and new recordings.

mod callers;
mod newest;
mod session;
mod settings;
mod source;
mod source_reader;
#[cfg(test)]
mod tests;
mod watch;

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use jiff::{SignedDuration, Timestamp};
use toolspan_core::analysis::{Replay, Replayed};
use toolspan_core::event::Outcome;
use toolspan_core::ids::RecordingId;
use toolspan_core::record::EventOffset;
use toolspan_core::record::header::Header;

pub use self::callers::CallerFilter;
use self::newest::newest_segments;
pub use self::session::SessionFilter;
pub use self::settings::{Needs, Settings};
use self::source::in_order;
pub use self::source::{Bookmark, Source};
use self::source_reader::SourceReader;
use self::watch::Watch;
use crate::folder::{Recording, Store};
use crate::replay::outcome_of_open_calls;

/// How often a command that follows a feed refreshes it.
pub const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// The most open spans that are given for each recording. The oldest are the ones given.
const MAX_PENDING: usize = 1000;
/// A tee log does not show that its process was killed. A feed that follows the log assumes so after
/// this much silence.
const SILENCE_LIMIT: SignedDuration = SignedDuration::from_hours(1);

pub struct Feed {
    pub settings: Settings,
    replay: Replay,
    /// The state folders in which new recordings may appear.
    stores: Vec<Watch>,
    /// The recordings that had no segment yet when they were last looked at.
    empty: Vec<Recording>,
    unread: VecDeque<SourceReader>,
    /// The readers that have reached the end of a source that may still grow.
    caught_up: Vec<SourceReader>,
    ready: std::vec::IntoIter<Replayed>,
    has_read_record: bool,
    met_unusable_file: bool,
    /// The names of the servers that `settings` leaves out.
    pub other_servers: BTreeSet<String>,
}

impl Feed {
    pub fn open(settings: Settings) -> Result<Self> {
        let (folders, files): (Vec<_>, Vec<_>) =
            settings.paths.iter().cloned().partition(|path| path.is_dir());
        let mut feed = Self::without_sources(settings);
        if feed.settings.paths.is_empty() {
            let store = feed.settings.store.clone();
            let store = store.context("there is no home folder; name a file, or a --state-dir")?;
            feed.stores.push(Watch::new(store));
        }
        for folder in folders {
            let store = Store(folder);
            let is_recording = feed.add_recording(&Recording(store.0.clone()));
            ensure!(
                is_recording || !store.recordings().is_empty(),
                "{} holds no recordings",
                store.0.display()
            );
            feed.stores.push(Watch::new(store));
        }
        feed.refresh();
        let files = in_order(files)?;
        let source = Source::Files(files.as_slice().into());
        feed.unread.push_back(SourceReader::new(source, files, &feed.settings.progress));
        Ok(feed)
    }

    pub fn refresh(&mut self) {
        self.unread.extend(self.caught_up.drain(..));
        let mut recordings = std::mem::take(&mut self.empty);
        recordings.extend(self.stores.iter_mut().flat_map(Watch::new_recordings));
        recordings.retain(|recording| !self.add_recording(recording) && recording.0.exists());
        self.empty = recordings;
    }

    /// Makes a feed of only the newest of the segments that this one has yet to read. Gives `None` if
    /// there is so little that this feed will reach them at once.
    pub fn newest(&self) -> Option<Self> {
        let progress = ProgressBar::hidden();
        let mut feed = Self::without_sources(Settings { progress, ..self.settings.clone() });
        for (recording, files) in newest_segments(self.unread.iter())? {
            let source = Source::Recording(recording.clone());
            feed.unread.push_back(SourceReader::new(source, files, &feed.settings.progress));
        }
        Some(feed)
    }

    /// Whether paths were named, and nothing but unusable files was found there. Each of those has had
    /// its notice.
    pub fn found_only_unusable_files(&self) -> bool {
        !self.settings.paths.is_empty() && self.met_unusable_file && !self.has_read_record
    }

    /// Gives the next event, even if it is of a server that the settings leave out. Totals need
    /// those, because an agent's events hold what a server's tools cost.
    pub fn next_of_any_server(&mut self) -> Option<Replayed> {
        loop {
            let Some(replayed) = self.ready.next() else {
                let events = self.read()?;
                self.ready = self.settings.narrow(events).into_iter();
                continue;
            };
            if !self.wants(&replayed.header) {
                self.other_servers.insert(replayed.header.server.clone());
            }
            if replayed.event.time().is_none_or(|time| self.settings.includes(time)) {
                return Some(replayed);
            }
        }
    }

    /// Gives the spans that have begun but not ended, even if they began before `since`.
    pub fn pending(&self) -> impl Iterator<Item = Replayed> {
        let recordings = self
            .replay
            .open_recordings()
            .iter()
            .filter(|(_, analyzer)| self.wants(analyzer.header()));
        recordings.flat_map(|(id, analyzer)| {
            analyzer
                .pending()
                .filter(|event| self.settings.keeps(analyzer.header(), event))
                .filter(|_| self.settings.includes(Timestamp::MAX))
                .take(MAX_PENDING)
                .map(|event| Replayed {
                    recording: *id,
                    header: analyzer.header().clone(),
                    offset: EventOffset::default(),
                    event,
                })
        })
    }

    /// Makes a bookmark for the event that the feed has just given, or for a pending one.
    pub fn bookmark(&self, replayed: &Replayed) -> Option<Bookmark> {
        let mut readers = self.unread.iter().chain(&self.caught_up);
        let reader = readers
            .find(|reader| reader.recordings.contains(&replayed.recording))
            .or(self.unread.front())?;
        Some(Bookmark {
            source: reader.source.clone(),
            recording: replayed.recording,
            header: replayed.header.clone(),
            prices: self.settings.prices.clone(),
        })
    }

    fn without_sources(settings: Settings) -> Self {
        Self {
            replay: Replay::new(settings.display).with_prices(settings.prices.clone()),
            stores: Vec::new(),
            empty: Vec::new(),
            unread: VecDeque::new(),
            caught_up: Vec::new(),
            ready: Vec::new().into_iter(),
            has_read_record: false,
            met_unusable_file: false,
            other_servers: BTreeSet::new(),
            settings,
        }
    }

    /// Adds a reader for the recording's recent segments. Gives `false` if it has no segment yet.
    fn add_recording(&mut self, recording: &Recording) -> bool {
        let mut segments = recording.segments();
        let Some(last) = segments.last().cloned() else { return false };
        let max_age: Option<std::time::Duration> = self
            .settings
            .since
            .map(|since| Timestamp::now().duration_since(since).try_into().unwrap_or_default());
        // The last segment of a running process is read however old it is, because it has the open calls.
        segments.retain(|segment| {
            max_age.is_none_or(|age| segment.age() <= age)
                || *segment == last && !recording.is_over()
        });
        if !segments.is_empty() {
            let files = segments.into_iter().map(|segment| segment.path).collect();
            self.unread.push_back(SourceReader::new(
                Source::Recording(recording.clone()),
                files,
                &self.settings.progress,
            ));
        }
        true
    }

    pub fn wants(&self, header: &Header) -> bool {
        self.settings
            .server
            .as_ref()
            .is_none_or(|server| server.eq_ignore_ascii_case(&header.server))
    }

    /// Gives the next events of an index, or those of the next record. At the end of a source, it gives
    /// the events that end the open calls of recordings that stopped without an `exit` record.
    fn read(&mut self) -> Option<Vec<Replayed>> {
        let reader = self.unread.front_mut()?;
        if let Some(events) = reader.next_indexed(&mut self.replay, &self.settings) {
            self.has_read_record = true;
            return Some(events);
        }
        if let Some(record) = reader.next() {
            self.has_read_record = true;
            return Some(self.replay.feed(record));
        }
        let mut reader = self.unread.pop_front()?;
        // Check which processes have ended before the last read. In the other order, a process could write
        // its last records and end between the two steps.
        let over: Vec<_> = reader
            .recordings
            .iter()
            .filter_map(|id| Some((*id, self.outcome_if_over(*id, &reader.source)?)))
            .collect();
        let was_growing = reader.is_growing;
        reader.is_growing &= match &reader.source {
            Source::Recording(recording) => !recording.is_over(),
            Source::Files(_) => self.settings.follows || over.len() < reader.recordings.len(),
        };
        reader.look_for_more();
        let record = reader.next();
        self.has_read_record |= record.is_some();
        self.met_unusable_file |= reader.met_unusable_file;
        let events = match record {
            Some(record) => self.replay.feed(record),
            None if over.is_empty() && was_growing == reader.is_growing => {
                if reader.is_growing {
                    self.caught_up.push(reader);
                }
                return Some(Vec::new());
            }
            None => {
                reader
                    .recordings
                    .retain(|id| over.binary_search_by_key(id, |(id, _)| *id).is_err());
                over.into_iter()
                    .flat_map(|(id, outcome)| self.replay.end_recording(id, outcome))
                    .collect()
            }
        };
        self.unread.push_front(reader);
        Some(events)
    }

    /// The outcome for the recording's open calls, or `None` if its process may still be running.
    fn outcome_if_over(&self, id: RecordingId, source: &Source) -> Option<Outcome> {
        let Some(analyzer) = self.replay.open_recordings().get(&id) else {
            return Some(Outcome::Unanswered);
        };
        let folder = match source {
            Source::Recording(folder) => Some(folder.clone()),
            Source::Files(files) => {
                let beside = files.iter().filter_map(|file| Some(Recording(file.parent()?.into())));
                let recorded = self
                    .settings
                    .store
                    .iter()
                    .map(|store| store.folder_of(id, analyzer.header().began));
                beside.chain(recorded).find(|folder| folder.id() == Some(id) && folder.0.is_dir())
            }
        };
        match folder {
            Some(folder) => folder.is_over().then(|| outcome_of_open_calls(&folder)),
            None if self.settings.follows
                && Timestamp::now().duration_since(analyzer.now()) < SILENCE_LIMIT =>
            {
                None
            }
            None => Some(Outcome::Unanswered),
        }
    }
}

impl Iterator for Feed {
    type Item = Replayed;

    fn next(&mut self) -> Option<Replayed> {
        loop {
            let replayed = self.next_of_any_server()?;
            if self.wants(&replayed.header) {
                return Some(replayed);
            }
        }
    }
}
