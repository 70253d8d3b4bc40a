//! Adds up one tool's calls, and ranks the tools.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use toolspan_core::event::agent::{Carried, Growth};
use toolspan_core::event::{Operation, OperationKind, Outcome};
use toolspan_core::ids::{Digest, SpanId};
use toolspan_core::join::is_name_for;
use toolspan_core::record::message::ListedTool;
use toolspan_core::tokens::{Method, Tokens};

use super::agents::ContextCost;
use super::apis::{ApiTally, ModelUseRow, TimeRow};
use super::call::names_server_and_tool;
use super::sessions::Delivered;

#[derive(Default)]
pub struct ToolTally {
    pub calls: u64,
    errors: u64,
    millis: Vec<f32>,
    arguments: Tokens,
    results: Tokens,
    counted_results: u64,
    pub definition: Option<Tokens>,
    pub apis: ApiTally,
    /// The hash of the definition that was listed last, and its most precise count.
    best_count: Option<(Digest, Tokens)>,
    /// Whether any of its calls was joined to a model's tool call.
    is_joined: bool,
}

#[derive(Serialize)]
pub struct ToolRow {
    pub server: String,
    pub tool: String,
    pub calls: u64,
    pub errors: u64,
    pub p50_ms: Option<f32>,
    pub p95_ms: Option<f32>,
    pub max_ms: Option<f32>,
    pub argument_tokens: u64,
    pub result_tokens: u64,
    pub mean_result_tokens: Option<u64>,
    /// This tool's share of all tools' result tokens, from 0 to 1.
    pub result_share: f64,
    pub definition_tokens: Option<u64>,
    /// The least precise of the methods that counted the tokens above.
    pub token_method: Method,
    pub cut_results: Option<CutResults>,
    pub time: Option<TimeRow>,
    pub model_calls: Option<ModelUseRow>,
    #[serde(flatten)]
    pub context_cost: ContextCost,
    /// The hash and the tokens of the definition, while the tool is listed.
    #[serde(skip)]
    pub definition: Option<(Digest, Tokens)>,
    #[serde(skip)]
    is_joined: bool,
}

/// The results that a host cut or moved to a file, with their sizes before and after.
#[derive(Default, Serialize)]
pub struct CutResults {
    pub count: u64,
    pub returned_tokens: u64,
    pub sent_tokens: u64,
}

impl ToolTally {
    pub fn list(&mut self, listed: &ListedTool) {
        let tokens = match self.best_count {
            Some((hash, best)) if hash == listed.hash && best.method < listed.tokens.method => best,
            _ => listed.tokens,
        };
        self.best_count = Some((listed.hash, tokens));
        self.definition = Some(tokens);
    }

    /// A call counts once, however many input rounds or polls it takes.
    pub fn add(&mut self, operation: &Operation) {
        let outcome = operation.ending.outcome;
        if operation.is_tool_call() && operation.opening.earlier_rounds == 0 {
            self.calls += 1;
            self.arguments = self.arguments + operation.request().tokens.unwrap_or_default();
            self.is_joined |= operation.request().joined.is_some();
        }
        if let Some(tokens) = operation.response().and_then(|response| response.tokens) {
            self.results = self.results + tokens;
            self.counted_results += 1;
        }
        let does_the_work = operation.is_tool_call() || operation.kind == OperationKind::Task;
        if does_the_work
            && !matches!(outcome, Outcome::InputRequired | Outcome::Task | Outcome::Unobserved)
        {
            self.errors += u64::from(outcome.is_failure());
            // An unanswered call has no latency. Its duration is only how long toolspan watched it.
            if outcome != Outcome::Unanswered
                && let Some(seconds) = operation.seconds()
            {
                self.millis.push((seconds * 1e3) as f32);
            }
        }
    }

    pub fn row(&self, server: &str, tool: &str) -> ToolRow {
        let mut millis = self.millis.clone();
        // Percentiles use the nearest rank, so that each is a duration that really occurred.
        let mut percentile = |percent: usize| {
            let rank = (millis.len() * percent).div_ceil(100).checked_sub(1)?;
            Some(*millis.select_nth_unstable_by(rank, f32::total_cmp).1)
        };
        ToolRow {
            server: server.into(),
            tool: tool.into(),
            calls: self.calls,
            errors: self.errors,
            p50_ms: percentile(50),
            p95_ms: percentile(95),
            max_ms: percentile(100),
            argument_tokens: self.arguments.count,
            result_tokens: self.results.count,
            mean_result_tokens: self
                .results
                .count
                .saturating_add(self.counted_results / 2)
                .checked_div(self.counted_results),
            result_share: 0.0,
            definition_tokens: self.definition.map(|tokens| tokens.count),
            token_method: (self.arguments + self.results + self.definition.unwrap_or_default())
                .method,
            cut_results: None,
            time: self.apis.time_row(),
            model_calls: self.apis.model_row(),
            context_cost: ContextCost::default(),
            definition: self.definition.and(self.best_count),
            is_joined: self.is_joined,
        }
    }
}

/// Sorts the tools by their result tokens, and fills in each tool's share.
pub fn rank(tools: &mut [ToolRow]) {
    tools.sort_by_key(|row| Reverse((row.result_tokens, row.calls)));
    let total: f64 = tools.iter().map(|row| row.result_tokens as f64).sum();
    for row in tools.iter_mut() {
        row.result_share = row.result_tokens as f64 / total.max(1.0);
    }
}

pub fn add_context_costs(tools: &mut [ToolRow], context_costs: &BTreeMap<String, ContextCost>) {
    for (name, context_cost) in context_costs {
        if let Some(index) = tool_known_as(name, tools, |row| row.is_joined) {
            tools[index].context_cost.add(context_cost);
        }
    }
}

/// Whether one of `tools` carried out the calls that a model made to `name`.
pub fn is_carried_out(name: &str, tools: &[ToolRow]) -> bool {
    tool_known_as(name, tools, |row| row.is_joined).is_some()
}

/// Gives a server and its tool, if `name` is not a tool's own name but a model's name for it.
pub fn meant_by(
    name: &str,
    was_used_by_model: bool,
    tools: &[ToolRow],
) -> Option<(String, String)> {
    if tools.iter().any(|row| row.tool == name) {
        return None;
    }
    let is_likely = |row: &ToolRow| {
        names_server_and_tool(name, &row.server, &row.tool) || was_used_by_model && row.is_joined
    };
    let row = &tools[tool_known_as(name, tools, is_likely)?];
    Some((row.server.clone(), row.tool.clone()))
}

/// Finds the MCP tool that a model knows as `name`. A tool whose server's name is part of `name` is
/// preferred, and then the tool with the longest name. A tie gives `None`.
fn tool_known_as(
    name: &str,
    tools: &[ToolRow],
    may_be: impl Fn(&ToolRow) -> bool,
) -> Option<usize> {
    let fit = |row: &ToolRow| (name.contains(&row.server), row.tool.len());
    let rows =
        tools.iter().enumerate().filter(|(_, row)| may_be(row) && is_name_for(name, &row.tool));
    let mut fitting: Vec<_> = rows.map(|(index, row)| (fit(row), index)).collect();
    fitting.sort();
    let (best, index) = fitting.pop()?;
    fitting.last().is_none_or(|(next, _)| *next < best).then_some(index)
}

/// Gives each tool its share of the scripts that called it, and notes the results that a host cut. Returns the
/// tokens that were sent of each of those, by its span.
pub fn add_deliveries<'a>(
    tools: &mut [ToolRow],
    results: impl Iterator<Item = Delivered<'a>>,
) -> BTreeMap<SpanId, u64> {
    let mut sent = BTreeMap::new();
    for result in results.filter(|result| result.is_scripted() || result.cut_from().is_some()) {
        let is_its_tool = |row: &&mut ToolRow| {
            result.mcp.is_some_and(|mcp| mcp.server == row.server && mcp.tool == row.tool)
        };
        let Some(row) = tools.iter_mut().find(is_its_tool) else { continue };
        if result.is_scripted() {
            row.context_cost.add(&Growth { tokens: result.context, is_apportioned: true }.into());
            row.context_cost.add(
                &Carried {
                    tokens: result.carried.tokens,
                    cost: result.carried.cost,
                    is_estimated: true,
                }
                .into(),
            );
        }
        if let Some((span, returned)) = result.cut_from() {
            let cut = row.cut_results.get_or_insert_default();
            cut.count += 1;
            cut.returned_tokens = cut.returned_tokens.saturating_add(returned);
            cut.sent_tokens = cut.sent_tokens.saturating_add(result.sent);
            sent.insert(span, result.sent);
        }
    }
    sent
}
