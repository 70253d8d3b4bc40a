//! What the state folder holds: its size, and spans that were never delivered.

use std::path::Path;

use bytesize::ByteSize;

use super::{Checks, Verdict};
use crate::cli::folders::abbreviate;
use crate::files::bytes_under;
use crate::otel::spans::has_span;
use crate::recording::record::Position;
use crate::recording::store::{RunFolder, Store};
use crate::replay::{events_after, header_of};
use crate::text::counted;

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
            let (runs, size) = (counted(runs.len() as u64, "run"), ByteSize(bytes_under(&store.0)));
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

fn unsent_spans(run: &RunFolder) -> u64 {
    let sent = run.sent();
    if sent == Position::END || header_of(run).is_none_or(|header| header.destination.is_none()) {
        return 0;
    }
    let events = events_after(run, sent, run.is_over());
    events.filter(|replayed| has_span(&replayed.header, &replayed.event)).count() as u64
}
