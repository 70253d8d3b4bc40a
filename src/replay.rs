//! Runs the analysis over files, as the observer runs it over live traffic.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::analysis::Run;
use crate::analysis::event::{Event, Outcome};
use crate::digest::{Key, RunId};
use crate::recording::header::{Header, Target};
use crate::recording::reader::Reader;
use crate::recording::record::{Entry, Position, Record};
use crate::recording::store::{RunFolder, Store};

pub struct Replayed {
    pub run: RunId,
    pub header: Arc<Header>,
    pub position: Position,
    pub event: Event,
}

/// The runs in a series of records, which may be interleaved, as in a shared tee log.
#[derive(Default)]
pub struct Replay {
    open: BTreeMap<RunId, Run>,
    /// So that a run given twice, as its recording and its tee log, is counted once.
    last_seq: BTreeMap<RunId, u64>,
    lens: Option<Lens>,
}

/// Reads for a person, not for export: with every body that was kept, whatever the spans had.
#[derive(Clone, Copy, Default)]
pub struct Lens {
    /// In place of each run's own.
    pub large_result: Option<u64>,
}

impl Replay {
    pub fn new(lens: Option<Lens>) -> Self {
        Self { lens, ..Self::default() }
    }

    pub fn feed(&mut self, record: Record) -> Vec<Replayed> {
        let (id, is_exit) = (record.run, matches!(record.entry, Entry::Exit(_)));
        let opens_segment = matches!(record.entry, Entry::Start(_) | Entry::Carry(_));
        if self
            .last_seq
            .get(&id)
            .is_some_and(|last| record.seq < *last || record.seq == *last && !opens_segment)
        {
            return Vec::new();
        }
        self.last_seq.insert(id, record.seq);
        if let Entry::Start(header) = &record.entry {
            // Any earlier state is about to be repeated by the segment's opening.
            self.open.insert(id, start(header.clone(), self.lens));
        }
        let headless = || start(Arc::new(header_for_headless(&record)), self.lens);
        let run = self.open.entry(id).or_insert_with(headless);
        run.feed(record);
        let events = take_events(id, run);
        if is_exit {
            self.open.remove(&id);
        }
        events
    }

    /// Ends the runs that have no `exit`.
    fn end(&mut self, open_calls: Outcome) -> Vec<Replayed> {
        let runs: Vec<_> = self.open.keys().copied().collect();
        runs.into_iter().flat_map(|id| self.end_run(id, open_calls)).collect()
    }

    pub fn end_run(&mut self, id: RunId, open_calls: Outcome) -> Vec<Replayed> {
        let Some(mut run) = self.open.remove(&id) else { return Vec::new() };
        run.break_off(open_calls);
        take_events(id, &mut run)
    }

    /// The runs that have no `exit` yet.
    pub fn open_runs(&self) -> &BTreeMap<RunId, Run> {
        &self.open
    }
}

fn start(mut header: Arc<Header>, lens: Option<Lens>) -> Run {
    if let Some(lens) = lens {
        let spans = &mut Arc::make_mut(&mut header).spans;
        (spans.capture_content, spans.whole_bodies) = (true, true);
        spans.large_result = lens.large_result.or(spans.large_result);
    }
    Run::new(header)
}

fn take_events(id: RunId, run: &mut Run) -> Vec<Replayed> {
    run.events()
        .map(|(position, event)| Replayed {
            run: id,
            header: run.header().clone(),
            position,
            event,
        })
        .collect()
}

/// For the end of a file whose beginning was cut off, as by log rotation.
fn header_for_headless(record: &Record) -> Header {
    Header::new(
        "unknown".into(),
        Target::Command(Vec::new()),
        record.time,
        Key::of(&[&record.run.0]),
    )
}

/// A run's events after `position`. If the run `is_over`, its open calls are ended too.
pub fn events_after(
    run: &RunFolder,
    position: Position,
    is_over: bool,
) -> impl Iterator<Item = Replayed> + use<> {
    events_in(run.segments_from(position.seq), is_over.then(|| outcome_of_open_calls(run)))
        .filter(move |replayed| replayed.position > position)
}

/// Reads as it goes, and skips what cannot be read. Open calls get `open_calls`, or stay untold.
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

/// A recording that stops because it could not be written says nothing of its open calls.
pub fn outcome_of_open_calls(run: &RunFolder) -> Outcome {
    if run.is_cut() { Outcome::Unobserved } else { Outcome::Unanswered }
}

/// A state folder's runs, oldest first.
pub struct PastRuns(Vec<(Arc<Header>, RunFolder)>);

impl PastRuns {
    pub fn of(store: &Store) -> Self {
        let with_header = |run: RunFolder| Some((header_of(&run)?, run));
        let mut runs = Vec::from_iter(store.runs().into_iter().filter_map(with_header));
        runs.sort_by_key(|(header, _)| header.began);
        Self(runs)
    }

    pub fn last(&self, server: &str, fits: impl Fn(&Target) -> bool) -> Option<&RunFolder> {
        let found = self.0.iter().rfind(|(it, _)| it.server == server && fits(&it.target));
        found.map(|(_, run)| run)
    }

    pub fn last_sidecar(&self, server: &str) -> Option<&RunFolder> {
        self.last(server, |target| matches!(target, Target::Upstream { .. }))
    }
}

pub fn header_of(run: &RunFolder) -> Option<Arc<Header>> {
    run.segments().iter().find_map(|segment| {
        match Reader::open(&segment.path).ok()?.next()?.entry {
            Entry::Start(header) => Some(header),
            _ => None,
        }
    })
}
