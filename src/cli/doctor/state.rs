//! What the state folder holds: each server's last run, and spans that were never delivered.

use std::collections::BTreeMap;
use std::path::Path;

use bytesize::ByteSize;

use super::{Checks, Verdict};
use crate::analysis::event::Position;
use crate::cli::folders::abbreviate;
use crate::otel::spans::has_span;
use crate::recording::reader::Reader;
use crate::recording::record::{Entry, Exit};
use crate::recording::store::{RunFolder, Store, children};
use crate::replay::{events_after, header_of};
use crate::text::{counted, roughly};

/// By the server's name.
pub type LastRuns = BTreeMap<String, RunFolder>;

pub fn last_runs(store: &Store) -> LastRuns {
    let with_header = |run: RunFolder| Some((header_of(&run)?, run));
    let mut runs = Vec::from_iter(store.runs().into_iter().filter_map(with_header));
    runs.sort_by_key(|(header, _)| header.began);
    runs.into_iter().map(|(header, run)| (header.server.clone(), run)).collect()
}

pub fn describe(run: &RunFolder) -> (Verdict, String) {
    let Some(segment) = run.segments().pop().filter(|_| run.is_over()) else {
        return (Verdict::Fine, "running now".into());
    };
    let ran = format!("last ran {} ago", roughly(segment.age()));
    let last = Reader::open(&segment.path).into_iter().flatten().last();
    match last.map(|record| record.entry) {
        Some(Entry::Exit(Exit { error: Some(error), .. })) => {
            (Verdict::Problem, format!("{ran}, and could not start: {error}"))
        }
        Some(Entry::Exit(Exit { code: Some(code @ 1..), requested: false, .. })) => {
            (Verdict::Warning, format!("{ran}, and the server exited with status {code}"))
        }
        _ => (Verdict::Fine, ran),
    }
}

pub fn check(store: Option<Store>, limit: ByteSize) -> Checks {
    let mut checks = Checks::default();
    let Some(store) = store else {
        checks.add(Verdict::Warning, "There is no home folder, so nothing is recorded.");
        return checks;
    };
    let (folder, runs) = (abbreviate(&store.0), store.runs());
    // Creating the folder is left to a run.
    let nearest = store.0.ancestors().find(|path| path.exists()).unwrap_or(Path::new("."));
    match tempfile::tempfile_in(nearest) {
        Ok(_) => {
            let (runs, size) = (counted(runs.len() as u64, "run"), ByteSize(size_of(&store.0)));
            checks.add(Verdict::Fine, format!("{folder}: {runs} in {size}, of at most {limit}"));
        }
        Err(error) => {
            checks.add(Verdict::Problem, format!("{folder} cannot be written: {}", error.kind()));
        }
    }
    match runs.iter().map(unsent_spans).sum() {
        0 => checks.add(Verdict::Fine, "0 unsent spans"),
        unsent => checks.add(
            Verdict::Warning,
            format!(
                "{}\nThe next run that reaches the same collector sends the last day's. `toolspan export` sends them now.",
                counted(unsent, "unsent span")
            ),
        ),
    }
    checks
}

fn size_of(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(folder) if folder.is_dir() => children(path).map(|child| size_of(&child)).sum(),
        file => file.map_or(0, |file| file.len()),
    }
}

fn unsent_spans(run: &RunFolder) -> u64 {
    let sent = run.sent();
    if sent == Position::END || header_of(run).is_none_or(|header| header.destination.is_none()) {
        return 0;
    }
    let events = events_after(run, sent, run.is_over());
    events.filter(|replayed| has_span(&replayed.header, &replayed.event)).count() as u64
}
