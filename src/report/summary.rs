//! The summary that `toolspan agent` prints when its host exits.

use std::collections::BTreeMap;

use toolspan_core::event::agent::{Growth, Totals};
use toolspan_core::event::{Event, OperationKind};
use toolspan_core::record::header::Header;
use toolspan_core::text::{counted, dollars, grouped};

use super::maps::{MAX_TOOLS, entry, tool_entry};
use super::missing_costs::MissingCosts;
use super::sessions::Sessions;
use super::sign_in::SignIn;

const TOOLS_IN_SUMMARY: usize = 3;

#[derive(Default)]
pub struct Summary {
    runs: u64,
    failed_calls: u64,
    totals: Totals,
    context: BTreeMap<String, Growth>,
    /// For each tool, how many model calls had its results in their input.
    times_sent: BTreeMap<String, u64>,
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

    /// What the costliest session cost, where its time went, and what would have saved most.
    fn answer(&self) -> Vec<String> {
        let rows = self.sessions.rows();
        let Some(session) = rows.iter().max_by_key(|row| row.input_tokens) else {
            return Vec::new();
        };
        let mut lines = session.answer();
        if rows.len() > 1 {
            lines[0] = format!(
                "the largest of {}, {}: {}",
                counted(rows.len() as u64, "session"),
                session.id,
                lines[0]
            );
        }
        lines
    }

    fn add(&mut self, event: &Event) {
        match event {
            Event::Agent(_) => self.runs += 1,
            Event::Model(call) => {
                self.totals.add(call);
                for tool in call.carried.keys() {
                    *tool_entry(&mut self.times_sent, tool) += 1;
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
        let mut largest: Vec<_> = self.context.iter().collect();
        largest.sort_by_key(|(_, growth)| std::cmp::Reverse(growth.tokens));
        let tools = largest
            .into_iter()
            .take(TOOLS_IN_SUMMARY)
            .map(|(tool, growth)| self.tool_line(tool, *growth));
        let figures = [counts].into_iter().chain(self.usage_line()).chain(self.cost_line());
        self.answer().into_iter().chain(figures).chain(tools).collect()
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

    fn cost_line(&self) -> Option<String> {
        let Totals { cost, without_cost, .. } = self.totals;
        let advice = self.missing_costs.price_advice();
        match (without_cost, advice) {
            (0, _) => {
                self.totals.whole_cost().map(|cost| format!("{} at list price", dollars(cost)))
            }
            (_, advice) if cost == 0.0 => advice,
            (calls, advice) => Some(format!(
                "{} at list price, not counting {}{}",
                dollars(cost),
                counted(calls, "call"),
                advice.map(|advice| format!(": {advice}")).unwrap_or_default()
            )),
        }
    }

    fn tool_line(&self, tool: &str, growth: Growth) -> String {
        let carried = self.totals.carried.get(tool).copied().unwrap_or_default();
        format!(
            "{tool} added {} to the context ({}), sent in {}: {}{}",
            counted(growth.tokens, "token"),
            growth.method(),
            counted(self.times_sent.get(tool).copied().unwrap_or_default(), "later model call"),
            counted(carried.tokens, "input token"),
            carried.cost.map(|cost| format!(", about {}", dollars(cost))).unwrap_or_default()
        )
    }
}

fn failures(count: u64) -> String {
    if count > 0 { format!(" ({} failed)", grouped(count)) } else { String::new() }
}
