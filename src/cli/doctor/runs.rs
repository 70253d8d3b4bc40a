//! How and when a server last ran, by the recordings.

use super::Verdict;
use crate::recording::reader::Reader;
use crate::recording::record::{Entry, Exit};
use crate::recording::store::RunFolder;
use crate::text::roughly;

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
