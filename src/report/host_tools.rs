//! Adds up the tools that agents called and that no traced server carried out, such as a host's shell.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::agents::{AgentRunRow, ContextCost};
use super::tools::{ToolRow, is_carried_out};

#[derive(Default, Serialize)]
pub struct HostToolRow {
    pub agent: String,
    pub tool: String,
    calls: u64,
    errors: u64,
    #[serde(flatten)]
    context_cost: ContextCost,
}

/// The tool with the most carried tokens comes first.
pub fn rows(runs: &[AgentRunRow], servers_tools: &[ToolRow]) -> Vec<HostToolRow> {
    let mut sums: BTreeMap<_, HostToolRow> = BTreeMap::new();
    for run in runs {
        for tool in &run.tools {
            let sum = sums.entry((&run.agent, &tool.tool)).or_default();
            sum.calls += tool.calls;
            sum.errors += tool.errors;
            sum.context_cost.add(&tool.context_cost);
        }
    }
    let mut rows: Vec<_> = sums
        .into_iter()
        .filter(|((_, tool), _)| !is_carried_out(tool, servers_tools))
        .map(|((agent, tool), sum)| HostToolRow { agent: agent.clone(), tool: tool.clone(), ..sum })
        .collect();
    rows.sort_by_key(|row| Reverse((row.context_cost.carried_tokens, row.calls)));
    rows
}
