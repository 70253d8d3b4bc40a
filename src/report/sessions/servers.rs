//! Collects the MCP side of agent sessions: the servers' processes, and the calls that were joined to a model's.

use std::collections::BTreeMap;

use jiff::Timestamp;
use toolspan_core::event::{Event, Operation};
use toolspan_core::ids::{Key, SpanId};
use toolspan_core::record::header::Header;

/// The most processes, and the most joined calls, that are kept. Beyond it, the older half is dropped.
const MAX_ENTRIES: usize = 100_000;

#[derive(Default)]
pub struct Servers {
    /// Each is known by its recording's seed.
    pub processes: BTreeMap<Key, ServerProcess>,
    /// The MCP calls that each of the model's tool calls led to.
    joined: BTreeMap<SpanId, Vec<JoinedCall>>,
}

pub struct ServerProcess {
    pub name: String,
    pub began: Timestamp,
    /// Its own id and its ancestors'.
    pub pids: Vec<u32>,
    pub start_up: Option<(Timestamp, Timestamp)>,
}

pub struct JoinedCall {
    pub process: Key,
    pub span: SpanId,
    pub server: String,
    pub tool: String,
    pub began: Timestamp,
    pub ended: Timestamp,
    pub result_tokens: u64,
}

impl Servers {
    pub fn add(&mut self, header: &Header, event: &Event) {
        let process = self.processes.entry(header.seed).or_insert_with(|| ServerProcess {
            name: header.server.clone(),
            began: header.began,
            pids: header.pids.clone(),
            start_up: None,
        });
        if let Event::Operation(operation) = event {
            process.start_up = operation
                .inside
                .start_up_began
                .map(|began| (began, operation.end()))
                .or(process.start_up);
            self.add_if_joined(header, operation);
        }
        drop_older_half(&mut self.processes, |process| Some(process.began));
        drop_older_half(&mut self.joined, |calls| Some(calls.first()?.began));
    }

    pub fn joined_to(&self, tool_call: SpanId) -> &[JoinedCall] {
        self.joined.get(&tool_call).map_or(&[], Vec::as_slice)
    }

    fn add_if_joined(&mut self, header: &Header, operation: &Operation) {
        let request = operation.request();
        let Some((joined, tool)) = request.joined.as_ref().zip(request.tool.clone()) else {
            return;
        };
        let tokens = operation.response().and_then(|response| response.tokens);
        self.joined.entry(joined.span.span).or_default().push(JoinedCall {
            process: header.seed,
            span: operation.opening.position.own.span,
            server: header.server.clone(),
            tool,
            began: operation.opening.time,
            ended: operation.end(),
            result_tokens: tokens.map_or(0, |tokens| tokens.count),
        });
    }
}

fn drop_older_half<K: Ord, V>(map: &mut BTreeMap<K, V>, time: impl Fn(&V) -> Option<Timestamp>) {
    if map.len() > MAX_ENTRIES {
        let mut times: Vec<_> = map.values().map(&time).collect();
        let median = *times.select_nth_unstable(MAX_ENTRIES / 2).1;
        map.retain(|_, value| time(value) > median);
    }
}
