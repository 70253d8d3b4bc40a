//! Divides a session's time.

use std::collections::BTreeMap;

use serde::Serialize;
use toolspan_core::text::duration;
use toolspan_core::time::divide;
use toolspan_core::wire::model::servers::server_of;

use super::servers::{ServerProcess, Servers};
use super::tally::SessionTally;

const MAX_NAMED_PARTS: usize = 5;
const MIN_NAMED_SHARE: f64 = 0.02;

/// The parts add up to the session's time.
#[derive(Default, Serialize)]
pub struct TimeRow {
    pub model_seconds: f64,
    pub retry_seconds: f64,
    pub tool_seconds: BTreeMap<String, f64>,
    pub start_up_seconds: BTreeMap<String, f64>,
    /// The host's own work and tools, and the user's time.
    pub other_seconds: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part<'a> {
    Model,
    Retry,
    Tools(&'a str),
    StartUp(&'a str),
}

impl TimeRow {
    /// `own` are the servers' processes that belong to the session.
    pub(super) fn new(session: &SessionTally, servers: &Servers, own: &[&ServerProcess]) -> Self {
        let mut stretches: Vec<_> = session
            .model_calls
            .iter()
            .map(|(began, ended)| (*began, *ended, Part::Model))
            .collect();
        stretches
            .extend(session.retries.iter().map(|(began, ended)| (*began, *ended, Part::Retry)));
        for call in &session.tool_calls {
            let joined = servers.joined_to(call.span);
            stretches
                .extend(joined.iter().map(|mcp| (mcp.began, mcp.ended, Part::Tools(&mcp.server))));
            // For a server that is not traced, the host's side of the call has to do.
            if let ([], Some(server), true) = (joined, server_of(&call.tool), call.has_result) {
                stretches.push((call.began, call.ended, Part::Tools(server)));
            }
        }
        stretches.extend(own.iter().filter_map(|server| {
            let (began, ended) = server.start_up?;
            Some((began, ended, Part::StartUp(&server.name)))
        }));

        // Whatever goes on while the model works keeps nobody waiting.
        let rank = |part: &Part| match part {
            Part::Model => 0,
            Part::Retry => 1,
            Part::Tools(_) => 2,
            Part::StartUp(_) => 3,
        };
        let mut row = Self::default();
        for process in session.processes.values() {
            let stretches = stretches.iter().copied();
            for (part, seconds) in divide((process.began, process.ended), stretches, rank) {
                *match part {
                    Some(Part::Model) => &mut row.model_seconds,
                    Some(Part::Retry) => &mut row.retry_seconds,
                    Some(Part::Tools(server)) => row.tool_seconds.entry(server.into()).or_default(),
                    Some(Part::StartUp(server)) => {
                        row.start_up_seconds.entry(server.into()).or_default()
                    }
                    None => &mut row.other_seconds,
                } += seconds;
            }
        }
        row
    }

    /// Names the parts that are worth a reader's attention, the longest first.
    pub fn describe(&self) -> String {
        let least = self.seconds() * MIN_NAMED_SHARE;
        let parts = self.parts().into_iter().filter(|(_, seconds)| *seconds >= least);
        let named = parts.map(|(name, seconds)| format!("{name} {}", duration(seconds)));
        Vec::from_iter(named.take(MAX_NAMED_PARTS)).join(", ")
    }

    fn parts(&self) -> Vec<(String, f64)> {
        let tools = self
            .tool_seconds
            .iter()
            .map(|(server, seconds)| (format!("{server}'s tools"), *seconds));
        let start_ups = self
            .start_up_seconds
            .iter()
            .map(|(server, seconds)| (format!("{server}'s start-up"), *seconds));
        let others = [
            ("the model", self.model_seconds),
            ("retries after rate limits", self.retry_seconds),
            ("the host or the user", self.other_seconds),
        ];
        let mut parts: Vec<_> = others
            .map(|(name, seconds)| (name.into(), seconds))
            .into_iter()
            .chain(tools)
            .chain(start_ups)
            .collect();
        parts.retain(|(_, seconds)| *seconds > 0.0);
        parts.sort_by(|(_, first), (_, second)| second.total_cmp(first));
        parts
    }

    pub fn seconds(&self) -> f64 {
        self.parts().iter().fold(0.0, |sum, (_, seconds)| sum + seconds)
    }
}
