//! One model call of an agent run, as the report shows it.

use std::collections::BTreeMap;

use serde::Serialize;
use toolspan_core::event::Outcome;
use toolspan_core::event::agent::ModelCall;
use toolspan_core::event::context::Compaction;
use toolspan_core::ids::SpanId;

use super::sessions::MissRow;

#[derive(Clone, Serialize)]
pub struct TurnRow {
    pub turn: u64,
    pub span_id: SpanId,
    pub side_call: bool,
    pub model: Option<String>,
    pub outcome: Outcome,
    pub input_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub after_tools: Vec<String>,
    /// How many of the input tokens came from each tool's results.
    pub carried_tokens: BTreeMap<String, u64>,
    pub context: Option<ContextRow>,
    pub cache_miss: Option<MissRow>,
    pub compaction: Option<&'static str>,
}

/// The parts are estimates that add up to the billed input.
#[derive(Clone, Serialize)]
pub struct ContextRow {
    pub method: &'static str,
    pub instructions: u64,
    pub definitions: BTreeMap<String, u64>,
    pub results: u64,
    pub conversation: u64,
}

impl TurnRow {
    pub fn new(call: &ModelCall) -> Self {
        let usage = call.response.usage;
        Self {
            turn: call.opening.turn,
            span_id: call.opening.position.own.span,
            side_call: call.request().is_side_call(),
            model: call.model().map(Into::into),
            outcome: call.ending.outcome,
            input_tokens: usage.input,
            cache_read_tokens: usage.cache_read,
            output_tokens: usage.output,
            cost_usd: call.response.cost.map(|cost| cost.total),
            context: call.context.as_ref().map(|parts| ContextRow {
                method: "estimated",
                instructions: parts.instructions,
                definitions: parts
                    .definitions
                    .iter()
                    .map(|(server, part)| (server.clone(), part.tokens))
                    .collect(),
                results: parts.results,
                conversation: parts.conversation,
            }),
            cache_miss: call.cache_miss.as_ref().map(|miss| {
                MissRow::new(call.opening.position.own.span, call.request().began, miss)
            }),
            compaction: call.compaction.map(Compaction::name),
            after_tools: call.opening.after.clone(),
            carried_tokens: call
                .carried
                .iter()
                .map(|(tool, carried)| (tool.clone(), carried.tokens))
                .collect(),
        }
    }
}
