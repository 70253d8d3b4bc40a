//! Finds out what earlier processes knew about a server or about an agent's thread, from their recordings.

use std::cmp::Reverse;
use std::fs;
use std::path::PathBuf;

use toolspan_core::analysis::{Analyzer, last_call_of};
use toolspan_core::ids::Digest;
use toolspan_core::record::carry::Carry;
use toolspan_core::record::header::Target;
use toolspan_core::record::{Entry, PreviousState};

use crate::folder::{Recording, Store};
use crate::reader::Reader;
use crate::replay::outcome_of_open_calls;

/// How many recordings of any server are looked at, newest first.
const MAX_RECORDINGS: usize = 1000;
/// How many of this server's recordings are read. The newest may have ended before tools were listed.
const MAX_CANDIDATES: usize = 16;
/// How many recordings of agents are searched for a thread, newest first.
const MAX_AGENT_CANDIDATES: usize = 64;

struct Candidate {
    recording: Recording,
    analyzer: Analyzer,
    /// Only the last segment is read, since it opens with the state of all those before it.
    records: Reader,
}

/// `own` is this process's recording, which is skipped.
pub fn previous_state(store: &Store, own: &Recording, server: &str) -> Option<PreviousState> {
    let others = store.recordings().into_iter().rev().filter(|other| other != own);
    let mut candidates: Vec<_> = others
        .take(MAX_RECORDINGS)
        .filter_map(|recording| Candidate::open(recording, server))
        .take(MAX_CANDIDATES)
        .collect();
    // A folder's name gives the time only to the second.
    candidates.sort_by_key(|candidate| Reverse(candidate.analyzer.header().began));
    candidates.into_iter().find_map(Candidate::into_state).filter(|state| !state.is_empty())
}

/// The last call of `thread` in any earlier recording of an agent.
pub fn earlier_call(store: &Store, own: &Recording, thread: Digest) -> Option<Carry> {
    let others =
        store.recordings().into_iter().rev().filter(|other| other != own).take(MAX_RECORDINGS);
    let last_segments = others.filter_map(|recording| Some(recording.segments().pop()?.path));
    let of_agents =
        last_segments.filter_map(|path| match Reader::open(&path).ok()?.next()?.entry {
            Entry::Start(header) if matches!(header.target, Target::ModelApis) => {
                Some((header.began, path))
            }
            _ => None,
        });
    let mut candidates: Vec<_> = of_agents.take(MAX_AGENT_CANDIDATES).collect();
    candidates.sort_by_key(|(began, _)| Reverse(*began));
    // Searching a segment's text is far quicker than analysing it.
    let id = thread.to_string();
    let mentions_thread =
        |path: &PathBuf| fs::read_to_string(path).is_ok_and(|text| text.contains(&id));
    let mut paths = candidates.into_iter().map(|(_, path)| path).filter(mentions_thread);
    paths.find_map(|path| last_call_of(thread, Reader::open(&path).ok()?))
}

impl Candidate {
    fn open(recording: Recording, server: &str) -> Option<Self> {
        let mut records = Reader::open(&recording.segments().pop()?.path).ok()?;
        let Entry::Start(header) = records.next()?.entry else { return None };
        (header.server == server).then(|| Self {
            recording,
            analyzer: Analyzer::new(header),
            records,
        })
    }

    /// Gives `None` if the recording says nothing about tools. Its process then never loaded the state of
    /// earlier recordings either.
    fn into_state(self) -> Option<PreviousState> {
        let Self { recording, mut analyzer, records } = self;
        let is_over = recording.is_over();
        let mut knew_tools = false;
        for record in records {
            knew_tools |= match &record.entry {
                Entry::Message(message) => message.is_about_tools(),
                entry => matches!(entry, Entry::Carry(_)),
            };
            analyzer.feed(record);
            analyzer.take_events();
        }
        if is_over {
            analyzer.end_without_exit(outcome_of_open_calls(&recording));
        }
        knew_tools.then(|| analyzer.state_to_remember())
    }
}
