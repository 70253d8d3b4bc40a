//! Reads what the server's last run knew, since a tool can change, or be retried, across a restart.

use std::cmp::Reverse;

use crate::analysis::Run;
use crate::recording::reader::Reader;
use crate::recording::record::{Entry, Recall};
use crate::recording::store::{RunFolder, Store};
use crate::replay::outcome_of_open_calls;

/// How many runs of any server are looked at, newest first,
const MAX_RUNS: usize = 1000;
/// and how many of this server's, in case the last ones failed before they listed anything.
const MAX_CANDIDATES: usize = 16;

pub struct LastRun {
    pub store: Store,
    pub own: RunFolder,
    pub server: String,
}

struct Candidate {
    folder: RunFolder,
    run: Run,
    /// Its last segment, which opens with the state of all before it.
    records: Reader,
}

impl LastRun {
    pub fn recall(self) -> Option<Recall> {
        let others =
            self.store.runs().into_iter().rev().filter(|run| *run != self.own).take(MAX_RUNS);
        let mut candidates: Vec<_> =
            others.filter_map(|folder| self.candidate(folder)).take(MAX_CANDIDATES).collect();
        // A folder's name has the time only to the second.
        candidates.sort_by_key(|candidate| Reverse(candidate.run.header().began));
        let legacy = candidates.into_iter().find_map(Candidate::into_recall);
        legacy.filter(|legacy| !legacy.tools.is_empty() || !legacy.doubts.is_empty())
    }

    fn candidate(&self, folder: RunFolder) -> Option<Candidate> {
        let mut records = Reader::open(&folder.segments().pop()?.path).ok()?;
        let Entry::Start(header) = records.next()?.entry else { return None };
        (header.server == self.server).then(|| Candidate { folder, run: Run::new(header), records })
    }
}

impl Candidate {
    /// `None` if tools never came up in it, so that it recalled nothing either.
    fn into_recall(mut self) -> Option<Recall> {
        let (is_over, mut knew_tools) = (self.folder.is_over(), false);
        for record in self.records {
            knew_tools |= match &record.entry {
                Entry::Message(message) => message.is_about_tools(),
                entry => matches!(entry, Entry::Carry(_)),
            };
            self.run.feed(record);
            _ = self.run.events();
        }
        if is_over {
            self.run.break_off(outcome_of_open_calls(&self.folder));
        }
        knew_tools.then(|| self.run.to_recall())
    }
}
