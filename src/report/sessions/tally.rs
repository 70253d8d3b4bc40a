//! Collects one agent session's side of the traffic: its runs, model calls and tool calls.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use toolspan_core::event::agent::{AgentRun, ModelCall, ToolCall, Totals};
use toolspan_core::event::context::{CacheMiss, Compaction, Priced};
use toolspan_core::event::{Event, Finding, Problem};
use toolspan_core::ids::{Key, SpanId, TraceId};
use toolspan_core::record::header::Header;
use toolspan_core::record::message::ErrorClass;
use toolspan_core::wire::model::servers::server_of;

use super::histories::{Arrival, Histories};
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
    pub results: Vec<ResultTally>,
    pub histories: Histories,
    pub misses: Vec<(SpanId, Timestamp, CacheMiss)>,
    /// What each server's definitions came to, and in how many model calls.
    pub definitions: BTreeMap<String, (Priced, u64)>,
    pub used_servers: BTreeSet<String>,
    /// Whether its first request was seen. If not, any server may have been used before.
    pub has_beginning: bool,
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
    pub has_result: bool,
}

pub struct ResultTally {
    /// The tool call's span. Without one, this stands for all the tool's results from before the first model call.
    pub call: Option<SpanId>,
    pub tool: String,
    /// The tokens that the host sent to the model.
    pub sent: u64,
    /// How much that grew the billed input.
    pub context: u64,
    pub arrival: Arrival,
    /// What each token cost when it was first sent, above the rate for sending it again.
    pub premium: f64,
    pub is_repeat: bool,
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
        1 + self.model_calls.len() + self.tool_calls.len().max(self.results.len())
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

        self.has_beginning |= !call.request().offers_no_tools
            && call.opening.origin.started_by.is_none()
            && call.request().layout().is_some_and(|layout| layout.is_first);
        self.compactions += u64::from(call.compaction == Some(Compaction::Applied));
        self.misses.extend(call.cache_miss.clone().map(|miss| (position.own.span, began, miss)));
        self.quota.extend(call.response.quota.clone());
        for (tool, tokens, arrival) in self.histories.add_model_call(call) {
            self.results.push(ResultTally {
                call: None,
                tool: tool.into(),
                sent: tokens,
                context: tokens,
                arrival,
                premium: 0.0,
                is_repeat: false,
            });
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
            has_result: call.result.is_some(),
        });
        if let Some(sent) = call.result
            && let Some(arrival) = self.histories.add_result(call)
        {
            let is_repeat = |it: &Finding| matches!(it.problem, Problem::RepeatedRead { .. });
            self.results.push(ResultTally {
                call: Some(call.opening.position.own.span),
                tool: tool.name.clone(),
                sent: sent.count,
                context: call.context.map_or(sent.count, |growth| growth.tokens),
                arrival,
                premium: call.result_rates.new - call.result_rates.resent,
                is_repeat: call.findings.iter().any(is_repeat),
            });
        }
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
