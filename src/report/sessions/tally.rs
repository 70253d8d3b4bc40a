//! Collects one agent session's side of the traffic: its runs, model calls and tool calls.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use toolspan_core::event::agent::{AgentRun, ModelCall, ToolCall, Totals};
use toolspan_core::event::context::{CacheMiss, Compaction, Priced};
use toolspan_core::event::{Event, Problem};
use toolspan_core::ids::{Key, SpanId, TraceId};
use toolspan_core::record::header::Header;
use toolspan_core::record::message::ErrorClass;
use toolspan_core::wire::model::servers::server_of;

use crate::report::maps::tool_entry;

#[derive(Default)]
pub struct SessionTally {
    pub agent: String,
    pub totals: Totals,
    pub runs: u64,
    pub sub_agents: u64,
    pub compactions: u64,
    pub traces: BTreeSet<TraceId>,
    /// A resumed session has several processes. Each is known by its recording's seed.
    pub processes: BTreeMap<Key, Process>,
    pub model_calls: Vec<(Timestamp, Timestamp)>,
    /// Each runs from a call that was told to slow down, to its repeat.
    pub retries: Vec<(Timestamp, Timestamp)>,
    /// When each run's last call began, if it was told to slow down.
    refused: BTreeMap<SpanId, Timestamp>,
    pub tool_calls: Vec<ToolCallTally>,
    pub exposure: BTreeMap<String, Exposure>,
    pub misses: Vec<(SpanId, Timestamp, CacheMiss)>,
    /// What each server's definitions came to, and in how many model calls.
    pub definitions: BTreeMap<String, (Priced, u64)>,
    pub used_servers: BTreeSet<String>,
    pub quota: BTreeMap<String, f64>,
}

#[derive(Clone, Copy)]
pub struct Process {
    pub pid: Option<u32>,
    pub began: Timestamp,
    pub ended: Timestamp,
}

pub struct ToolCallTally {
    pub span: SpanId,
    pub tool: String,
    pub began: Timestamp,
    pub ended: Timestamp,
    /// The tokens of the result that the host sent to the model.
    pub sent: Option<u64>,
    /// How much that grew the billed input.
    pub context: Option<u64>,
    /// The tool's exposure before this result joined it.
    pub exposure: Exposure,
    pub is_repeat: bool,
}

/// How often a tool's results have been sent, and what one of their tokens has cost over all those times.
#[derive(Clone, Copy, Default)]
pub struct Exposure {
    pub times: u64,
    pub rate: f64,
}

impl SessionTally {
    pub fn add(&mut self, header: &Header, event: &Event) {
        match event {
            Event::Agent(run) => self.add_run(header, run),
            Event::Model(call) => self.add_model_call(header, call),
            Event::Tool(call) => self.add_tool_call(call),
            _ => {}
        }
    }

    pub fn began(&self) -> Option<Timestamp> {
        self.processes.values().map(|process| process.began).min()
    }

    pub fn ended(&self) -> Option<Timestamp> {
        self.processes.values().map(|process| process.ended).max()
    }

    pub fn rows(&self) -> usize {
        1 + self.model_calls.len() + self.tool_calls.len()
    }

    fn add_run(&mut self, header: &Header, AgentRun { start, totals, ending }: &AgentRun) {
        let is_sub_agent = start.sub_agent.is_some() || start.origin.started_by.is_some();
        self.sub_agents += u64::from(is_sub_agent);
        self.runs += u64::from(!is_sub_agent && totals.turns > 0);
        self.refused.remove(&start.position.own.span);
        self.note_activity(header, start.time, ending.time);
    }

    fn add_model_call(&mut self, header: &Header, call: &ModelCall) {
        let (position, began, ended) =
            (&call.opening.position, call.request().began, call.ending.time);
        self.totals.add(call);
        self.traces.insert(position.own.trace);
        // Under `toolspan agent`, the wait for the host's first call is part of the session.
        let is_first = call.request().call_id().0 == 0 && header.listen.is_none();
        self.note_activity(header, if is_first { header.began.min(began) } else { began }, ended);

        let run = position.parent.unwrap_or(position.own.span);
        self.retries.extend(self.refused.remove(&run).map(|refused| (refused, began)));
        let class = call.response.error.as_ref().and_then(|error| error.class);
        if matches!(call.response.status, Some(429 | 529)) || class == Some(ErrorClass::RateLimit) {
            self.retries.push((began, ended));
            self.refused.insert(run, ended);
        } else {
            self.model_calls.push((began, ended));
        }

        self.compactions += u64::from(call.compaction == Some(Compaction::Applied));
        self.misses.extend(call.cache_miss.clone().map(|miss| (position.own.span, began, miss)));
        self.quota.extend(call.response.quota.clone());
        for (tool, carried) in &call.carried {
            let exposure = tool_entry(&mut self.exposure, tool);
            exposure.times += 1;
            exposure.rate += carried.cost.unwrap_or(0.0) / carried.tokens.max(1) as f64;
        }
        for (server, part) in call.context.iter().flat_map(|parts| &parts.definitions) {
            let (sum, times) = tool_entry(&mut self.definitions, server);
            sum.add(*part);
            *times += 1;
        }
    }

    fn add_tool_call(&mut self, call: &ToolCall) {
        let tool = &call.opening.tool;
        self.totals.tool_calls += 1;
        let named = tool.namespace.as_deref().and_then(server_of).or(server_of(&tool.name));
        self.used_servers
            .extend(named.map(String::from).into_iter().chain(tool.scripted_servers.clone()));
        self.tool_calls.push(ToolCallTally {
            span: call.opening.position.own.span,
            tool: tool.name.clone(),
            began: call.opening.time,
            ended: call.ending.time,
            sent: call.result.map(|tokens| tokens.count),
            context: call.context.map(|growth| growth.tokens),
            exposure: self.exposure.get(&tool.name).copied().unwrap_or_default(),
            is_repeat: call
                .findings
                .iter()
                .any(|it| matches!(it.problem, Problem::RepeatedRead { .. })),
        });
    }

    fn note_activity(&mut self, header: &Header, began: Timestamp, ended: Timestamp) {
        self.agent.clone_from(&header.server);
        let process = self.processes.entry(header.seed).or_insert(Process {
            pid: header.pids.first().copied(),
            began,
            ended,
        });
        process.began = process.began.min(began);
        process.ended = process.ended.max(ended);
    }
}
