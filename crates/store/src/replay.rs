//! Reads the events of recordings from their files.

use std::path::PathBuf;
use std::sync::Arc;

use toolspan_core::analysis::{Replay, Replayed};
use toolspan_core::event::Outcome;
use toolspan_core::record::header::{Header, Target};
use toolspan_core::record::{Entry, EventOffset};
use toolspan_core::url::leads_to;

use crate::folder::{Recording, Store};
use crate::progress::Progress;
use crate::reader::Reader;

/// The recording's events after `offset`. If its process `is_over`, its open calls are ended too.
pub fn events_after(
    recording: &Recording,
    offset: EventOffset,
    is_over: bool,
) -> impl Iterator<Item = Replayed> + use<> {
    let open_calls = is_over.then(|| outcome_of_open_calls(recording));
    events_in(recording.segments_from(offset.seq), open_calls)
        .filter(move |replayed| replayed.offset > offset)
}

/// The recording's events that the collector has not answered for.
pub fn unsent_events(
    recording: &Recording,
    is_over: bool,
) -> impl Iterator<Item = Replayed> + use<> {
    let progress = Progress::of(recording);
    events_after(recording, progress.position(), is_over)
        .filter(move |replayed| !progress.covers(replayed.offset))
}

/// Reads the files one record at a time, and skips what cannot be read.
///
/// Calls that are still open at the end get the outcome `open_calls`. With `None`, they give no event.
pub fn events_in(
    paths: Vec<PathBuf>,
    open_calls: Option<Outcome>,
) -> impl Iterator<Item = Replayed> {
    let mut replay = Replay::default();
    let records = paths.into_iter().filter_map(|path| Reader::open(&path).ok()).flatten();
    records.map(Some).chain([None]).flat_map(move |record| match record {
        Some(record) => replay.feed(record),
        None => open_calls.map(|outcome| replay.end(outcome)).unwrap_or_default(),
    })
}

/// If a recording stops because it could not be written, its open calls may well have been answered.
pub fn outcome_of_open_calls(recording: &Recording) -> Outcome {
    if recording.is_cut() { Outcome::Unobserved } else { Outcome::Unanswered }
}

/// The recordings in a state folder, oldest first.
pub struct PastRecordings(Vec<(Arc<Header>, Recording)>);

impl PastRecordings {
    pub fn of(store: &Store) -> Self {
        let with_header = |recording: Recording| Some((header_of(&recording)?, recording));
        let mut recordings = Vec::from_iter(store.recordings().into_iter().filter_map(with_header));
        recordings.sort_by_key(|(header, _)| header.began);
        Self(recordings)
    }

    /// The newest recording whose header `fits`.
    pub fn last(&self, fits: impl Fn(&Header) -> bool) -> Option<&Recording> {
        self.0.iter().rfind(|(header, _)| fits(header)).map(|(_, recording)| recording)
    }

    /// The recording of the last sidecar that listened where `url` leads. Its name does not matter.
    pub fn last_sidecar(&self, url: &http::Uri) -> Option<&Recording> {
        self.last(|header| {
            matches!(header.target, Target::Upstream { .. })
                && header.listen.is_some_and(|address| leads_to(url, address))
        })
    }
}

pub fn header_of(recording: &Recording) -> Option<Arc<Header>> {
    recording.segments().iter().find_map(|segment| {
        match Reader::open(&segment.path).ok()?.next()?.entry {
            Entry::Start(header) => Some(header),
            _ => None,
        }
    })
}
