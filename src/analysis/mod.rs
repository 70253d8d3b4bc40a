//! Records to events. No I/O, clock or randomness: time is what the records say, so a recording
//! read later gives the same events as the live run.

pub mod agents;
mod calls;
mod captured;
mod carry;
mod correlate;
mod endings;
pub mod event;
mod expiring;
pub mod findings;
mod pending;
pub mod place;
mod rounds;
mod run;
mod sessions;
mod tasks;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use self::agents::Agents;
use self::calls::Calls;
use self::event::{Ending, Event, Opening, Operation, Outcome, Shape};
use self::expiring::Expiring;
use self::findings::{Offers, Problem};
pub use self::run::Run;
use crate::digest::Digest;
use crate::recording::header::Header;
use crate::recording::record::{Doubt, Entry, Record, ResourceMismatch};

/// Of sessions, tasks, unfinished rounds, cancelled ids and tries in doubt, each. A task or
/// round counts once more for each input that it waits for.
const MAX_REMEMBERED: usize = 20_000;

/// The state of one run's conversation. Each sibling module adds the methods for one topic.
struct Analysis {
    header: Arc<Header>,
    /// The record being analysed.
    seq: u64,
    now: Timestamp,
    calls: Calls,
    sessions: Expiring<sessions::Name, sessions::Session>,
    tasks: Expiring<tasks::Key, tasks::Task>,
    rounds: Expiring<rounds::Key, rounds::Round>,
    /// Calls that we ended without a response, which may still come.
    abandoned: Expiring<Digest, ()>,
    offers: Offers,
    /// Tries that may or may not have taken effect, by tool and arguments.
    doubts: Expiring<(String, Digest), Doubt>,
    agents: Agents,
    history: carry::History,
    events: Vec<Event>,
}

impl Analysis {
    fn new(header: Arc<Header>) -> Self {
        Self {
            seq: 0,
            now: header.began,
            header,
            calls: Calls::default(),
            sessions: Expiring::new(MAX_REMEMBERED),
            tasks: Expiring::weighed(MAX_REMEMBERED, tasks::Task::weight),
            rounds: Expiring::weighed(MAX_REMEMBERED, rounds::Round::weight),
            abandoned: Expiring::new(MAX_REMEMBERED),
            offers: Offers::default(),
            doubts: Expiring::new(MAX_REMEMBERED),
            agents: Agents::new(),
            history: carry::History::default(),
            events: Vec::new(),
        }
    }

    fn take_in(&mut self, Record { time, seq, entry, body, .. }: Record) {
        // Stderr is not in every copy of a run, so it must not move the clock.
        if let Entry::Stderr = entry {
            return self.remember_stderr(body);
        }
        (self.seq, self.now) = (seq, time);
        if let Entry::Carry(carry) = entry {
            return self.restore(&carry);
        }
        self.expire(time);
        let is_last = matches!(entry, Entry::Exit(_));
        let body = body.as_ref().filter(|_| self.header.spans.capture_content);
        match entry {
            Entry::Message(message) => self.correlate(message, body),
            Entry::ModelRequest(request) => self.ask_model(request, body),
            Entry::ToolUse(tool) => self.use_tool(tool, body),
            Entry::ModelResponse(response) => self.hear_model(*response, body),
            Entry::Gap(gap) => self.lose_sight(&gap),
            Entry::ExchangeEnd(end) => self.end_exchange(&end),
            Entry::Resume(resume) => self.resume(&resume),
            Entry::SessionEnd(end) => self.end_session(end),
            Entry::Recall(recall) => self.recall(recall),
            Entry::ResourceMismatch(ResourceMismatch { resource, dialled }) => self.flag(
                Problem::ResourceMismatch,
                format!("OAuth's resource is at {resource}, but the client dialled {dialled}"),
            ),
            Entry::Span(span) => self.events.push(Event::Own(Box::new(span))),
            Entry::Exit(exit) if self.header.is_tap() => self.end_runs_at(&exit),
            Entry::Exit(exit) => self.exit(exit),
            Entry::Start(_)
            | Entry::Carry(_)
            | Entry::Recount(_)
            | Entry::Join(_)
            | Entry::Stderr
            | Entry::Tick => {}
        }
        if is_last {
            self.tell_leftovers();
        }
    }

    fn expire(&mut self, now: Timestamp) {
        let gave_up = |now| {
            Ending::because(now, Outcome::Unobserved, "toolspan stopped waiting for its end", None)
        };
        while let Some(seq) = self.calls.next_due(now) {
            self.abandon(seq, gave_up(now));
        }
        while let Some((_, task)) = self.tasks.pop_due(now) {
            self.forget_task(task, &gave_up(now));
        }
        while let Some((_, round)) = self.rounds.pop_due(now) {
            self.forget_round(
                round,
                &Ending::because(now, Outcome::Unanswered, "the client did not come back", None),
            );
        }
        while let Some((name, session)) = self.sessions.pop_due(now) {
            self.forget_idle_session(name, session);
        }
        while self.abandoned.pop_due(now).is_some() {}
        while self.doubts.pop_due(now).is_some() {}
        self.expire_runs(now);
    }

    /// When a timer next runs out that would give an event.
    fn next_deadline(&self) -> Option<Timestamp> {
        [
            self.calls.next_deadline(),
            self.tasks.next_deadline(),
            self.rounds.next_deadline(),
            self.sessions.next_deadline(),
            self.agents.runs.next_deadline(),
        ]
        .into_iter()
        .flatten()
        .filter(|deadline| *deadline < Timestamp::MAX)
        .min()
    }

    fn after(&self, wait: SignedDuration) -> Timestamp {
        self.now.checked_add(wait).unwrap_or(Timestamp::MAX)
    }

    fn emit(&mut self, shape: Shape, opening: Opening, ending: Ending) {
        let handshake = self.handshake_of(&opening.request, ending.response.as_deref());
        let mut operation = Box::new(Operation { shape, opening, ending, handshake });
        self.check_ending(&mut operation);
        self.events.push(Event::Operation(operation));
    }
}

#[cfg(test)]
mod tests;
