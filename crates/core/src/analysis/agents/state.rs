//! Holds the open runs and the finished model calls. It expires them, ends them, and stores them
//! for a new segment.

use jiff::{SignedDuration, Timestamp};

use super::attribution::FinishedCall;
use super::delegations::Delegations;
use super::indexed::Indexed;
use super::open_run::OpenRun;
use super::reads::Reads;
use super::run_term::RunTerm;
use super::sessions::LatestSession;
use crate::analysis::context::Context;
use crate::analysis::storable::Storable;
use crate::event::{Ending, Event};
use crate::ids::{Digest, ModelCallId};
use crate::record::carry::State;

/// The most open runs, and the most finished calls, that are kept.
const MAX_TABLE_ENTRIES: usize = 2000;
/// How long a finished call is remembered, in case a request continues it.
pub const FINISHED_CALL_MEMORY: SignedDuration = SignedDuration::from_hours(24);

/// The number of the record that began a run.
pub type RunKey = u64;

pub struct Agents {
    pub(super) runs: Indexed<RunKey, OpenRun, RunTerm>,
    /// The calls that a later request may continue.
    pub(super) finished: Indexed<ModelCallId, FinishedCall, Digest>,
    pub(super) session: LatestSession,
    pub(super) delegations: Delegations,
    pub(super) reads: Reads,
}

impl Agents {
    pub fn new() -> Self {
        Self {
            runs: Indexed::new(MAX_TABLE_ENTRIES, RunTerm::all_of),
            finished: Indexed::new(MAX_TABLE_ENTRIES, FinishedCall::digests),
            session: LatestSession::default(),
            delegations: Delegations::default(),
            reads: Reads::new(),
        }
    }

    pub fn expire(&mut self, cx: &mut Context) {
        while let Some((_, run)) = self.runs.pop_due(cx.now) {
            run.end(cx, None);
        }
        while self.finished.pop_due(cx.now).is_some() {}
        self.reads.expire(cx.now);
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.runs.next_deadline()
    }

    /// `interruption` is the ending of every open step, if something cut the runs short.
    pub fn end_runs(&mut self, cx: &mut Context, interruption: Option<&Ending>) {
        while let Some((_, run)) = self.runs.pop_next() {
            run.end(cx, interruption);
        }
    }

    pub fn calls_in_flight(&self) -> usize {
        self.runs.terms().take_while(|term| matches!(term, RunTerm::CallInFlight(_))).count()
    }

    /// The open runs and their open steps, each as if it had ended with `ending`.
    pub fn pending(&self, ending: Ending) -> impl Iterator<Item = Event> {
        self.runs.values().flat_map(move |run| run.pending(&ending))
    }

    pub fn store(&self) -> impl Iterator<Item = State> {
        let runs = (self.runs.iter())
            .map(|(key, deadline, run)| State::AgentRun(*key, deadline, Box::new(run.store())));
        let finished = (self.finished.iter())
            .map(|(id, deadline, call)| State::FinishedCall(*id, deadline, Box::new(call.store())));
        runs.chain(finished)
            .chain(self.session.store())
            .chain(self.delegations.store())
            .chain(self.reads.store())
    }

    pub fn restore(&mut self, state: &State) {
        match state {
            State::AgentRun(key, deadline, stored) => {
                self.runs.insert(*key, OpenRun::restore(stored), *deadline);
            }
            State::FinishedCall(id, deadline, stored) => {
                self.finished.insert(*id, FinishedCall::restore(stored), *deadline);
            }
            _ => {
                self.session.restore(state);
                self.delegations.restore(state);
                self.reads.restore(state);
            }
        }
    }

    /// The latest billed call of a thread, for a later process that resumes it.
    pub fn state_to_resume(&self, thread: Digest) -> Option<State> {
        // Its id and its run mean nothing in another recording.
        let call = FinishedCall { run: 0, ..self.latest_of(thread)?.clone() };
        Some(State::FinishedCall(ModelCallId(0), Timestamp::MAX, Box::new(call.store())))
    }

    pub fn handle_resumed(&mut self, cx: &Context, state: &State) {
        if let State::FinishedCall(.., stored) = state {
            let unused_id = ModelCallId(u64::MAX - cx.seq);
            self.finished.insert(
                unused_id,
                FinishedCall::restore(stored),
                cx.after(FINISHED_CALL_MEMORY),
            );
        }
    }

    pub(super) fn latest_of(&self, thread: Digest) -> Option<&FinishedCall> {
        let calls = self.finished.with(&thread).map(|(_, call)| call);
        calls.max_by_key(|call| call.thread.as_ref().map(|thread| thread.began))
    }

    /// Removes the oldest run that has `term` and for which `is_wanted` is true, and gives it.
    pub(super) fn take_run(
        &mut self,
        term: &RunTerm,
        is_wanted: impl Fn(&OpenRun) -> bool,
    ) -> Option<(RunKey, OpenRun)> {
        let (key, _) = self.runs.with(term).find(|(_, run)| is_wanted(run))?;
        Some((key, self.runs.remove(&key)?))
    }

    /// Puts a run back in the table, or ends it if it has nothing to wait for.
    pub(super) fn keep_or_end(&mut self, cx: &mut Context, key: RunKey, run: OpenRun) {
        match run.wait_limit() {
            Some(SignedDuration::ZERO) => run.end(cx, None),
            Some(wait) => self.runs.insert(key, run, cx.after(wait)),
            None => self.runs.insert(key, run, Timestamp::MAX),
        }
    }
}
