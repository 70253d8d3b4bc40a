//! A model tap's records to agent runs, with their model calls and tool calls.

mod attribution;
pub mod event;
mod grouping;
mod open_run;
mod steps;
pub mod tool_name;

use jiff::{SignedDuration, Timestamp};

pub(super) use self::attribution::Turn;
use self::event::{AgentRun, Growth, ModelCall};
pub(super) use self::open_run::OpenRun;
use self::open_run::{OpenCall, OpenTool};
use super::Analysis;
use super::event::{Ending, Event, Outcome, Party};
use super::expiring::Expiring;
use crate::recording::record::Exit;

/// Of open runs, and of the finished calls that a request may continue, each.
const MAX_CONVERSATIONS: usize = 2000;
const TURN_MEMORY: SignedDuration = SignedDuration::from_hours(24);

pub(super) struct Agents {
    /// By the record that began each.
    pub runs: Expiring<u64, OpenRun>,
    /// By exchange.
    pub turns: Expiring<u64, Turn>,
}

impl Agents {
    pub fn new() -> Self {
        Self { runs: Expiring::new(MAX_CONVERSATIONS), turns: Expiring::new(MAX_CONVERSATIONS) }
    }

    pub fn calls_in_flight(&self) -> usize {
        self.runs.iter().map(|(.., run)| run.calls.len()).sum()
    }

    pub fn pending(&self, ending: Ending) -> impl Iterator<Item = Event> {
        self.runs.iter().flat_map(move |(.., run)| run.pending(&ending))
    }

    fn key_of(&self, is_wanted: impl Fn(&OpenRun) -> bool) -> Option<u64> {
        self.runs.iter().find(|(.., run)| is_wanted(run)).map(|(key, ..)| *key)
    }

    fn take_run_of(&mut self, exchange: u64) -> Option<(u64, OpenRun)> {
        let key = self.key_of(|run| run.calls.contains_key(&exchange))?;
        Some((key, self.runs.remove(&key)?))
    }
}

impl Analysis {
    pub(super) fn expire_runs(&mut self, now: Timestamp) {
        while let Some((_, run)) = self.agents.runs.pop_due(now) {
            self.end_run(run, None);
        }
        while self.agents.turns.pop_due(now).is_some() {}
    }

    pub(super) fn end_runs_at(&mut self, exit: &Exit) {
        let cut_short =
            |text: String, by| Some(Ending::because(self.now, Outcome::Unanswered, text, Some(by)));
        let ending = match (exit.code, exit.signal) {
            (Some(0), _) => None,
            (None, None) => cut_short("toolspan was stopped".into(), Party::Proxy),
            _ => cut_short(format!("the host {}", exit.describe()), Party::Client),
        };
        self.end_runs(ending.as_ref());
    }

    pub(super) fn end_runs(&mut self, cut_short: Option<&Ending>) {
        while let Some((_, run)) = self.agents.runs.pop_due(Timestamp::MAX) {
            self.end_run(run, cut_short);
        }
    }

    fn keep_run(&mut self, key: u64, run: OpenRun) {
        match run.patience() {
            Some(SignedDuration::ZERO) => self.end_run(run, None),
            Some(wait) => self.agents.runs.insert(key, run, self.after(wait)),
            None => self.agents.runs.insert(key, run, Timestamp::MAX),
        }
    }

    /// `cut_short` is the ending of whatever is still open, if something is known to have ended it.
    fn end_run(&mut self, mut run: OpenRun, cut_short: Option<&Ending>) {
        let is_unfinished =
            !run.calls.is_empty() || run.tools.iter().any(|open| open.result.is_none());
        let unfinished = cut_short.cloned().unwrap_or_else(|| never_returned(run.latest.time));
        while let Some((_, OpenCall { opening, returned, .. })) = run.calls.pop_first() {
            run.tools.extend(returned.into_iter().map(|(_, open)| open));
            let ending = cut_short.cloned().unwrap_or_else(|| {
                Ending::because(
                    self.now,
                    Outcome::Unobserved,
                    "toolspan stopped waiting for its end",
                    None,
                )
            });
            run.latest = ending.clone();
            self.end_call(&mut run, ModelCall::unanswered(opening, ending));
        }
        for open in run.tools {
            self.end_tool(open, None, &unfinished);
        }
        let ending = cut_short.filter(|_| is_unfinished).cloned().unwrap_or(run.latest);
        self.events.push(Event::Agent(Box::new(AgentRun {
            start: run.start,
            totals: run.totals,
            ending,
        })));
    }

    fn end_call(&mut self, run: &mut OpenRun, mut call: ModelCall) {
        self.check_model_call(&mut call);
        run.totals.add(&call);
        self.events.push(Event::Model(Box::new(call)));
    }

    fn end_tool(&mut self, open: OpenTool, context: Option<Growth>, unreturned: &Ending) {
        if open.result.is_none() {
            self.events.push(Event::Ask(Box::new(open.opening.ask(Some(self.now)))));
        }
        self.events.push(Event::Tool(Box::new(open.close(context, unreturned))));
    }
}

/// No failure: a framework may take a tool call as the agent's final, structured answer.
fn never_returned(time: Timestamp) -> Ending {
    Ending::because(time, Outcome::Unobserved, "its result was not sent to the model", None)
}
