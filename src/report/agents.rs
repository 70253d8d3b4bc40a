//! Adds up agent runs, by turn and by tool.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use toolspan_core::event::agent::{Carried, Growth, Origin, Totals};
use toolspan_core::event::{Event, Outcome};
use toolspan_core::ids::SpanId;
use toolspan_core::time::known_seconds;

use super::maps::tool_entry;
use super::turns::TurnRow;

/// The most runs and model calls that are kept, counted together. Beyond it, the oldest runs are
/// dropped.
pub const MAX_ROWS: usize = 20_000;

#[derive(Default)]
pub struct Agents {
    runs: BTreeMap<SpanId, RunTally>,
    rows: usize,
    /// Each tool's totals over all runs, including the runs that were dropped.
    context_costs: BTreeMap<String, ContextCost>,
}

/// The runs that each tool call started, each with the tool's name.
type SubAgents<'a> = BTreeMap<SpanId, Vec<(&'a String, &'a Totals)>>;

struct RunTally {
    agent: String,
    started: Timestamp,
    ended: Option<(Timestamp, Outcome)>,
    origin: Origin,
    /// The spans of its tool calls.
    tool_calls: Vec<SpanId>,
    totals: Totals,
    turns: Vec<TurnRow>,
    tools: BTreeMap<String, AgentToolRow>,
}

/// How much a tool's results added to a model's billed input, and what that cost.
#[derive(Clone, Copy, Default, Serialize)]
pub struct ContextCost {
    pub context_tokens: Option<u64>,
    pub context_method: Option<&'static str>,
    pub carried_tokens: Option<u64>,
    pub carried_cost_usd: Option<f64>,
    /// Whether some of the carried tokens could not be measured from billed usage.
    pub carried_is_estimated: bool,
}

#[derive(Serialize)]
pub struct AgentRunRow {
    pub agent: String,
    pub span_id: SpanId,
    pub session: Option<String>,
    /// For a sub-agent, the span of the tool call that started it.
    pub started_by: Option<SpanId>,
    pub started: Timestamp,
    /// This and `outcome` are absent until the run ends.
    pub seconds: Option<f64>,
    pub outcome: Option<Outcome>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub calls_without_usage: u64,
    pub turns: Vec<TurnRow>,
    /// The tool with the most carried tokens comes first.
    pub tools: Vec<AgentToolRow>,
}

#[derive(Clone, Default, Serialize)]
pub struct AgentToolRow {
    pub tool: String,
    pub calls: u64,
    pub errors: u64,
    /// The input and output of the sub-agents that it started, and their cost.
    pub sub_agent_tokens: Option<u64>,
    pub sub_agent_cost_usd: Option<f64>,
    #[serde(flatten)]
    pub context_cost: ContextCost,
}

impl Agents {
    pub fn add(&mut self, agent: &str, event: &Event) {
        match event {
            Event::Agent(run) => {
                let tally = self.run(agent, run.start.position.own.span, run.start.time);
                tally.ended = Some((run.ending.time, run.ending.outcome));
            }
            Event::Model(call) if let Some(span) = call.opening.position.parent => {
                let run = self.run(agent, span, call.request().began);
                run.origin.clone_from(&call.opening.origin);
                run.totals.add(call);
                run.turns.push(TurnRow::new(call));
                self.rows += 1;
                for (tool, carried) in &call.carried {
                    self.add_context_cost(span, tool, (*carried).into());
                }
            }
            Event::Tool(call) if let Some(span) = call.opening.position.parent => {
                let name = &call.opening.tool.name;
                let run = self.run(agent, span, call.opening.time);
                run.tool_calls.push(call.opening.position.own.span);
                let tool = tool_entry(&mut run.tools, name);
                tool.calls += 1;
                tool.errors += u64::from(call.ending.outcome.is_failure());
                if let Some(growth) = call.context {
                    self.add_context_cost(span, name, growth.into());
                }
            }
            _ => {}
        }
        if self.rows > MAX_ROWS {
            self.drop_oldest_runs();
        }
    }

    /// Returns each tool's totals, under the name that the model uses for the tool.
    pub fn context_costs(&self) -> &BTreeMap<String, ContextCost> {
        &self.context_costs
    }

    /// Returns the runs, oldest first.
    pub fn rows(&self) -> Vec<AgentRunRow> {
        let mut sub_agents = SubAgents::new();
        for run in self.runs.values() {
            if let Some((call, tool)) = &run.origin.started_by {
                sub_agents.entry(*call).or_default().push((tool, &run.totals));
            }
        }
        let mut rows: Vec<_> =
            self.runs.iter().map(|(span, run)| run.row(*span, &sub_agents)).collect();
        rows.sort_by_key(|row| row.started);
        rows
    }

    fn run(&mut self, agent: &str, span: SpanId, time: Timestamp) -> &mut RunTally {
        let run = self.runs.entry(span).or_insert_with(|| {
            self.rows += 1;
            RunTally {
                agent: agent.into(),
                started: time,
                ended: None,
                origin: Origin::default(),
                tool_calls: Vec::new(),
                totals: Totals::default(),
                turns: Vec::new(),
                tools: BTreeMap::new(),
            }
        });
        run.started = run.started.min(time);
        run
    }

    fn add_context_cost(&mut self, run: SpanId, tool: &str, context_cost: ContextCost) {
        tool_entry(&mut self.context_costs, tool).add(&context_cost);
        if let Some(run) = self.runs.get_mut(&run) {
            tool_entry(&mut run.tools, tool).context_cost.add(&context_cost);
        }
    }

    /// Drops half of the rows at once, so that the runs rarely need sorting.
    fn drop_oldest_runs(&mut self) {
        let mut by_age: Vec<_> = self.runs.iter().map(|(span, run)| (run.started, *span)).collect();
        by_age.sort_by_key(|run| Reverse(*run));
        while self.rows > MAX_ROWS / 2
            && let Some(run) = by_age.pop().and_then(|(_, span)| self.runs.remove(&span))
        {
            self.rows -= 1 + run.turns.len();
        }
    }
}

impl RunTally {
    fn row(&self, span_id: SpanId, sub_agents: &SubAgents) -> AgentRunRow {
        let named = |(name, row): (&String, &AgentToolRow)| AgentToolRow {
            tool: name.clone(),
            ..row.clone()
        };
        let mut tools: Vec<_> = self.tools.iter().map(named).collect();
        for (tool, totals) in
            self.tool_calls.iter().filter_map(|call| sub_agents.get(call)).flatten()
        {
            if let Some(row) = tools.iter_mut().find(|row| row.tool == **tool) {
                *row.sub_agent_tokens.get_or_insert_default() +=
                    totals.input.saturating_add(totals.output);
                row.sub_agent_cost_usd =
                    totals.whole_cost().map(|cost| cost + row.sub_agent_cost_usd.unwrap_or(0.0));
            }
        }
        tools.sort_by_key(|row| Reverse((row.context_cost.carried_tokens, row.calls)));
        AgentRunRow {
            agent: self.agent.clone(),
            span_id,
            session: self.origin.session.clone(),
            started_by: self.origin.started_by.as_ref().map(|(call, _)| *call),
            started: self.started,
            seconds: self.ended.and_then(|(time, _)| known_seconds(self.started, time)),
            outcome: self.ended.map(|(_, outcome)| outcome),
            input_tokens: self.totals.known_input(),
            output_tokens: self.totals.known_output(),
            cost_usd: self.totals.whole_cost(),
            calls_without_usage: self.totals.without_usage,
            turns: self.turns.clone(),
            tools,
        }
    }
}

impl ContextCost {
    /// Adds `more`. The sum has a cost only if every part has one, and its method is "measured"
    /// only if every part was measured.
    pub fn add(&mut self, more: &Self) {
        let sum = |first: Option<u64>, second| {
            first.into_iter().chain(second).reduce(u64::saturating_add)
        };
        self.carried_cost_usd = match (self.carried_tokens, more.carried_tokens) {
            (Some(_), Some(_)) => self
                .carried_cost_usd
                .zip(more.carried_cost_usd)
                .map(|(first, second)| first + second),
            _ => self.carried_cost_usd.or(more.carried_cost_usd),
        };
        self.carried_is_estimated |= more.carried_is_estimated;
        self.carried_tokens = sum(self.carried_tokens, more.carried_tokens);
        self.context_tokens = sum(self.context_tokens, more.context_tokens);
        let measured = Some(Growth::default().method());
        if self.context_method.is_none() || self.context_method == measured {
            self.context_method = more.context_method.or(self.context_method);
        }
    }
}

impl From<Carried> for ContextCost {
    fn from(Carried { tokens, cost, is_estimated }: Carried) -> Self {
        Self {
            carried_tokens: Some(tokens),
            carried_cost_usd: cost,
            carried_is_estimated: is_estimated,
            ..Self::default()
        }
    }
}

impl From<Growth> for ContextCost {
    fn from(growth: Growth) -> Self {
        Self {
            context_tokens: Some(growth.tokens),
            context_method: Some(growth.method()),
            ..Self::default()
        }
    }
}
