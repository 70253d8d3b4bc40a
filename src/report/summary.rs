//! The summary that `toolspan agent` prints when its host exits.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use toolspan_core::event::agent::{Carried, Growth, Totals};
use toolspan_core::event::{Event, OperationKind};
use toolspan_core::record::header::Header;
use toolspan_core::text::{counted, dollars, duration, grouped};

use super::maps::{MAX_TOOLS, entry, tool_entry};
use super::missing_costs::MissingCosts;
use super::sessions::{SAVINGS_SHOWN, SessionRow, Sessions};
use super::sign_in::SignIn;

#[derive(Default)]
pub struct Summary {
    runs: u64,
    failed_calls: u64,
    totals: Totals,
    context: BTreeMap<String, Growth>,
    /// For each tool, how many model calls had its results in their input.
    times_sent: BTreeMap<String, u64>,
    /// The tools with results that were in the conversation before any was measured.
    resumed_tools: BTreeSet<String>,
    missing_costs: MissingCosts,
    mcp_requests: u64,
    mcp_tool_calls: u64,
    failed_mcp_tool_calls: u64,
    pub sign_in: SignIn,
    pub sessions: Sessions,
}

impl Summary {
    pub fn of(header: &Header, events: impl IntoIterator<Item = Event>) -> Self {
        let mut summary = Self::default();
        for event in events {
            summary.add(&event);
            summary.sessions.add(header, &event);
        }
        summary
    }

    fn add(&mut self, event: &Event) {
        match event {
            Event::Agent(_) => self.runs += 1,
            Event::Model(call) => {
                self.totals.add(call);
                for tool in call.carried.keys() {
                    *tool_entry(&mut self.times_sent, tool) += 1;
                    if !self.context.contains_key(tool) && self.resumed_tools.len() < MAX_TOOLS {
                        self.resumed_tools.insert(tool.clone());
                    }
                }
                self.failed_calls += u64::from(call.ending.outcome.is_failure());
                self.missing_costs.add("", call);
            }
            Event::Tool(call) => {
                self.totals.tool_calls += 1;
                if let Some(growth) = call.context
                    && self.context.len() < MAX_TOOLS
                {
                    let sum = entry(&mut self.context, &call.opening.tool.name);
                    sum.tokens = sum.tokens.saturating_add(growth.tokens);
                    sum.is_apportioned |= growth.is_apportioned;
                }
            }
            Event::Operation(operation) if operation.kind == OperationKind::Request => {
                self.mcp_requests += 1;
                if operation.is_tool_call() {
                    self.mcp_tool_calls += 1;
                    self.failed_mcp_tool_calls += u64::from(operation.ending.outcome.is_failure());
                }
            }
            Event::OAuth(step) => self.sign_in.add(step),
            _ => {}
        }
    }

    /// The counts of an MCP server's calls, if it had any.
    pub fn mcp_line(&self) -> Option<String> {
        let tool_calls = counted(self.mcp_tool_calls, "tool call");
        let others = counted(self.mcp_requests - self.mcp_tool_calls, "other request");
        let failed = failures(self.failed_mcp_tool_calls);
        (self.mcp_requests > 0).then(|| format!("{tool_calls}{failed}, {others}"))
    }

    /// The figures of the agent's model calls. There are no lines if it made none.
    pub fn lines(&self) -> Vec<String> {
        let totals = &self.totals;
        if totals.model_calls == 0 {
            return Vec::new();
        }
        let failed = failures(self.failed_calls);
        let counts = format!(
            "{}, {}{failed}, {}",
            counted(self.runs, "run"),
            counted(totals.model_calls, "model call"),
            counted(totals.tool_calls, "tool call")
        );
        let sessions = self.sessions.rows();
        let time = duration(sessions.iter().fold(0.0, |sum, session| sum + session.seconds));
        let lead = match self.cost() {
            Some(cost) => format!("{cost}, in {time}: {counts}"),
            None => format!("{time}: {counts}"),
        };
        let mut lines = vec![lead];
        lines.extend(self.usage_line().into_iter().chain(self.missing_costs.price_advice()));
        if let Some(session) = sessions.iter().max_by_key(|session| session.input_tokens) {
            if sessions.len() > 1 {
                lines.push(format!("the largest of {} sessions is {}", sessions.len(), session.id));
            }
            lines.extend(self.explain(session));
        }
        lines
    }

    /// Where the time went, and what to change. If no result is to blame, the costliest tools are named.
    fn explain(&self, session: &SessionRow) -> Vec<String> {
        let savings = session.largest_savings();
        let mut tools = Vec::from_iter(&self.totals.carried);
        if savings.iter().any(|saving| saving.kind == "large_result") {
            tools.clear();
        }
        tools.sort_by_key(|(_, carried)| Reverse(carried.tokens));
        let tools = tools.into_iter().map(|(tool, carried)| self.tool_line(tool, *carried));
        let causes = savings.iter().map(|saving| saving.describe()).chain(tools);
        let time = format!("time: {}", session.time.describe());
        [time].into_iter().chain(causes.take(SAVINGS_SHOWN)).collect()
    }

    fn usage_line(&self) -> Option<String> {
        let Totals { input, cache_read, output, without_usage, .. } = self.totals;
        let cached = if cache_read > 0 {
            format!(" ({} from the cache)", grouped(cache_read))
        } else {
            String::new()
        };
        let missing = match without_usage {
            0 => String::new(),
            calls => format!(", with usage missing from {}", counted(calls, "call")),
        };
        let line = format!(
            "{} tokens in{cached} and {} out, as reported{missing}",
            grouped(input),
            grouped(output)
        );
        self.totals.has_usage().then_some(line)
    }

    fn cost(&self) -> Option<String> {
        let Totals { cost, without_cost, .. } = self.totals;
        let priced = format!("{} at list price", dollars(cost));
        match without_cost {
            0 => self.totals.has_usage().then_some(priced),
            _ if cost == 0.0 => None,
            calls => Some(format!("{priced}, not counting {}", counted(calls, "call"))),
        }
    }

    fn tool_line(&self, tool: &str, carried: Carried) -> String {
        let added = match self.context.get(tool) {
            Some(growth) if !self.resumed_tools.contains(tool) => format!(
                "{tool} added {} to the context ({}),",
                counted(growth.tokens, "token"),
                growth.method()
            ),
            _ => format!("{tool}'s results were"),
        };
        format!(
            "{added} sent in {}: {}{}{}",
            counted(self.times_sent.get(tool).copied().unwrap_or_default(), "later model call"),
            if carried.is_estimated { "about " } else { "" },
            counted(carried.tokens, "input token"),
            carried.cost.map(|cost| format!(", {}", dollars(cost))).unwrap_or_default()
        )
    }
}

fn failures(count: u64) -> String {
    if count > 0 { format!(" ({} failed)", grouped(count)) } else { String::new() }
}
