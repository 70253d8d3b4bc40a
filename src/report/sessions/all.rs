//! Sorts events into sessions, and finds the servers that belong to each.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use jiff::Timestamp;
use toolspan_core::event::Event;
use toolspan_core::ids::{Key, SpanId};
use toolspan_core::record::header::{Header, Target};
use toolspan_core::text::printable;
use toolspan_store::feed::SessionFilter;

use super::results::{Delivered, delivered};
use super::row::SessionRow;
use super::servers::{ServerProcess, Servers};
use super::tally::{Process, SessionTally};

/// The most sessions, model calls and tool calls that are kept, counted together. Beyond it, the oldest
/// sessions are dropped.
const MAX_ROWS: usize = 200_000;

#[derive(Default)]
pub struct Sessions {
    sessions: BTreeMap<String, SessionTally>,
    /// The session of each run that has not ended. A tool call names only its run.
    open_runs: BTreeMap<SpanId, String>,
    servers: Servers,
    rows: usize,
}

/// The servers' processes, by the id of each process at or above them.
type ByAncestor<'a> = BTreeMap<u32, Vec<(Key, &'a ServerProcess)>>;

impl Sessions {
    pub fn add(&mut self, header: &Header, event: &Event) {
        let run = event.position().and_then(|position| position.parent);
        let id = match event {
            Event::Agent(run) => {
                self.open_runs.remove(&run.start.position.own.span);
                run.start.origin.session.clone()
            }
            Event::Model(call)
                if let Some((run, id)) = run.zip(call.opening.origin.session.clone()) =>
            {
                self.open_runs.insert(run, id.clone());
                Some(id)
            }
            Event::Tool(_) => run.and_then(|run| self.open_runs.get(&run).cloned()),
            _ if matches!(header.target, Target::ModelApis) => None,
            _ => return self.servers.add(header, event),
        };
        if let Some(id) = id {
            self.sessions.entry(id).or_default().add(header, event);
            self.rows += 1;
        }
        if self.rows > MAX_ROWS {
            self.drop_oldest();
        }
    }

    /// The session that was active last comes last.
    pub fn rows(&self) -> Vec<SessionRow> {
        let by_ancestor = self.by_ancestor();
        let row = |(id, session): (&String, &SessionTally)| {
            let own: Vec<_> = self.servers_of(session, &by_ancestor).into_values().collect();
            SessionRow::new(id, session, &self.servers, &own)
        };
        let mut rows: Vec<_> = self.sessions.iter().filter_map(row).collect();
        rows.sort_by_key(|row| row.ended);
        rows
    }

    /// Every result that a model was sent.
    pub fn results(&self) -> impl Iterator<Item = Delivered<'_>> {
        self.sessions.values().flat_map(|session| delivered(session, &self.servers))
    }

    /// The filter for the session whose id begins with `wanted`, or for the `last` one.
    pub fn filter(&self, wanted: &str) -> Result<Option<SessionFilter>> {
        let matching: Vec<_> = match self.sessions.get_key_value(wanted) {
            Some(exact) => vec![exact],
            None if wanted == "last" => {
                Vec::from_iter(self.sessions.iter().max_by_key(|(_, session)| session.ended()))
            }
            None => self.sessions.iter().filter(|(id, _)| id.starts_with(wanted)).collect(),
        };
        let (id, session) = match matching[..] {
            [] => return Ok(None),
            [only] => only,
            [(first, _), (second, _), ..] => {
                bail!(
                    "--session {wanted} could mean {} or {}; give more of the id",
                    printable(first),
                    printable(second)
                )
            }
        };
        let by_ancestor = self.by_ancestor();
        let mut recordings = Vec::new();
        for (seed, process) in &session.processes {
            let starts =
                self.sessions.values().filter_map(|other| Some(other.processes.get(seed)?.began));
            let next_session = starts.filter(|began| *began > process.ended).min();
            let servers = under(process, self.began_of(seed), &by_ancestor).map(|(seed, _)| seed);
            let times = process.began..next_session.unwrap_or(Timestamp::MAX);
            recordings.extend(servers.chain([*seed]).map(|seed| (seed, times.clone())));
        }
        Ok(Some(SessionFilter { id: id.clone(), traces: session.traces.clone(), recordings }))
    }

    /// The servers that ran under the session's agent, or that carried out one of its tool calls.
    fn servers_of<'a>(
        &'a self,
        session: &SessionTally,
        by_ancestor: &ByAncestor<'a>,
    ) -> BTreeMap<Key, &'a ServerProcess> {
        let joined = session.tool_calls.iter().flat_map(|call| self.servers.joined_to(call.span));
        let seeds: BTreeSet<_> = joined.map(|call| call.process).collect();
        let called =
            seeds.into_iter().filter_map(|seed| Some((seed, self.servers.processes.get(&seed)?)));
        let started = session
            .processes
            .values()
            .flat_map(|process| under(process, process.began, by_ancestor));
        called.chain(started).collect()
    }

    /// When the first session of an agent's process began.
    fn began_of(&self, seed: &Key) -> Timestamp {
        let starts =
            self.sessions.values().filter_map(|session| Some(session.processes.get(seed)?.began));
        starts.min().unwrap_or(Timestamp::MAX)
    }

    fn by_ancestor(&self) -> ByAncestor<'_> {
        let mut all = ByAncestor::new();
        for (seed, process) in self.servers.processes.iter().filter(|_| !self.sessions.is_empty()) {
            for pid in &process.pids {
                all.entry(*pid).or_default().push((*seed, process));
            }
        }
        all
    }

    fn drop_oldest(&mut self) {
        let mut by_age: Vec<_> =
            self.sessions.iter().map(|(id, session)| (session.ended(), id.clone())).collect();
        by_age.sort();
        self.rows = self.sessions.values().map(SessionTally::rows).sum();
        for (_, id) in by_age {
            if self.rows > MAX_ROWS / 2
                && let Some(session) = self.sessions.remove(&id)
            {
                self.rows -= session.rows();
            }
        }
        self.open_runs.retain(|_, id| self.sessions.contains_key(id));
    }
}

/// The servers that began under the `agent` from `since` on. Process ids are reused, so the time must fit too.
fn under<'a>(
    agent: &Process,
    since: Timestamp,
    by_ancestor: &ByAncestor<'a>,
) -> impl Iterator<Item = (Key, &'a ServerProcess)> {
    let servers = agent.pid.and_then(|pid| by_ancestor.get(&pid)).into_iter().flatten().copied();
    servers.filter(move |(_, server)| (since..=agent.ended).contains(&server.began))
}
