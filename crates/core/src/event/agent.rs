//! The events of model traffic: agent runs, with their model calls and tool calls.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::api::Callers;
use super::context::{CacheMiss, Compaction, ContextParts, ResultRates};
use super::ending::Ending;
use super::finding::Finding;
use super::position::SpanPosition;
use crate::ids::SpanId;
use crate::record::CloseReason;
use crate::record::model::{ModelRequest, ModelResponse, ToolUse};
use crate::tokens::Tokens;
use crate::wire::traceparent::TraceContext;

/// The most tools whose carried tokens are counted in one conversation.
pub const MAX_CARRIED_TOOLS: usize = 1000;

/// An agent's work on one prompt.
#[derive(Clone, Debug)]
pub struct AgentRun {
    pub start: RunStart,
    pub totals: Totals,
    pub ending: Ending,
}

#[derive(Clone, Debug)]
pub struct RunStart {
    pub time: Timestamp,
    pub position: SpanPosition,
    pub conversation: Option<String>,
    pub sub_agent: Option<String>,
    pub origin: Origin,
}

/// What a run and its model calls are part of.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The agent session. A server's own model call has none.
    pub session: Option<String>,
    /// For a sub-agent, the span and the name of the tool call that started it.
    pub started_by: Option<(SpanId, String)>,
}

#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// The number of model calls, without side calls and repeats of a failed call.
    pub turns: u64,
    pub model_calls: u64,
    pub tool_calls: u64,
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cost: f64,
    /// How many calls may have been billed, but are missing from the token totals.
    pub without_usage: u64,
    /// How many calls may have been billed, but are missing from `cost`.
    pub without_cost: u64,
    /// The carried tokens of each tool, by its name.
    pub carried: BTreeMap<String, Carried>,
}

/// The part of some model calls' input that one tool's results made up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Carried {
    pub tokens: u64,
    /// The cost of those tokens. It is unknown if any of the calls has no price.
    pub cost: Option<f64>,
    /// Whether some of the results could not be measured from billed usage.
    pub is_estimated: bool,
}

#[derive(Clone, Debug)]
pub struct ModelCall {
    pub opening: ModelOpening,
    /// If no response came, every field of this is empty.
    pub response: ModelResponse,
    pub ending: Ending,
    /// The carried tokens of each tool, by its name.
    pub carried: BTreeMap<String, Carried>,
    pub result_rates: ResultRates,
    pub context: Option<ContextParts>,
    pub cache_miss: Option<CacheMiss>,
    pub compaction: Option<Compaction>,
    pub findings: Vec<Finding>,
}

/// All that is known of a model call before its response.
#[derive(Clone, Debug)]
pub struct ModelOpening {
    pub position: SpanPosition,
    pub turn: u64,
    pub request: Box<ModelRequest>,
    /// The names of the tools whose results the request brought.
    pub after: Vec<String>,
    pub content: PromptContent,
    /// This is set if a wrapped server made the call. It is then part of no agent run.
    pub callers: Option<Callers>,
    pub origin: Origin,
}

/// What a request adds to the conversation, if content is captured. Each field is JSON, in the form
/// that the GenAI conventions define.
#[derive(Clone, Debug, Default)]
pub struct PromptContent {
    pub instructions: Option<String>,
    pub tools: Option<String>,
    pub messages: Option<String>,
}

/// A tool call, from the model's request for it until its result is sent to the model.
#[derive(Clone, Debug)]
pub struct ToolCall {
    pub opening: ToolOpening,
    pub ending: Ending,
    pub result: Option<Tokens>,
    pub context: Option<Growth>,
    /// The rates of the model call that first sent its result.
    pub result_rates: ResultRates,
    /// What the sub-agent that it started cost, unless that is still at work.
    pub sub_agent_cost: Option<f64>,
    pub findings: Vec<Finding>,
}

/// All that is known of a tool call before its result.
#[derive(Clone, Debug)]
pub struct ToolOpening {
    pub time: Timestamp,
    pub position: SpanPosition,
    pub turn: u64,
    pub conversation: Option<String>,
    pub tool: Box<ToolUse>,
    /// The arguments, if content is captured.
    pub content: Option<String>,
}

/// How much a tool's result grew the model's input.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Growth {
    pub tokens: u64,
    /// Whether several things grew the input at once, so that this is an estimated share.
    pub is_apportioned: bool,
}

/// A model's tool call that an MCP call may be joined to. There is one such event when the model
/// asks for the tool, and another when the result returns.
///
/// Processes share these through files, and may be of different versions. So no field may be renamed.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingToolCall {
    pub span: TraceContext,
    pub tool: Box<ToolUse>,
    pub asked: Timestamp,
    pub returned: Option<Timestamp>,
}

impl Totals {
    pub fn add(&mut self, call: &ModelCall) {
        let ModelResponse { usage, cost, status, .. } = call.response;
        self.model_calls += 1;
        self.input = self.input.saturating_add(usage.input.unwrap_or(0));
        self.output = self.output.saturating_add(usage.output.unwrap_or(0));
        self.cache_read = self.cache_read.saturating_add(usage.cache_read.unwrap_or(0));
        self.cost += cost.map_or(0.0, |cost| cost.total);
        let was_refused = status.is_some_and(|status| status >= 300) || call.never_arrived();
        if !was_refused {
            self.without_usage += u64::from(usage.input.and(usage.output).is_none());
            self.without_cost += u64::from(cost.is_none());
        }
        for (tool, carried) in &call.carried {
            if let Some(sum) = self.carried.get_mut(tool) {
                sum.tokens = sum.tokens.saturating_add(carried.tokens);
                sum.is_estimated |= carried.is_estimated;
                sum.cost = sum.cost.zip(carried.cost).map(|(sum, more)| sum + more);
            } else if self.carried.len() < MAX_CARRIED_TOOLS {
                self.carried.insert(tool.clone(), *carried);
            }
        }
    }

    pub fn has_usage(&self) -> bool {
        self.input > 0 || self.output > 0
    }

    pub fn known_input(&self) -> Option<u64> {
        self.has_usage().then_some(self.input)
    }

    /// `None` rather than 0 if the output was never reported, as when a stream was cut.
    pub fn known_output(&self) -> Option<u64> {
        (self.output > 0 || self.has_usage() && self.without_usage == 0).then_some(self.output)
    }

    /// `None` unless every call has a price.
    pub fn whole_cost(&self) -> Option<f64> {
        (self.without_cost == 0 && self.has_usage()).then_some(self.cost)
    }
}

impl ModelCall {
    pub(crate) fn without_response(opening: ModelOpening, ending: Ending) -> Self {
        Self {
            opening,
            response: ModelResponse::default(),
            ending,
            carried: BTreeMap::new(),
            result_rates: ResultRates::default(),
            context: None,
            cache_miss: None,
            compaction: None,
            findings: Vec::new(),
        }
    }

    pub fn request(&self) -> &ModelRequest {
        &self.opening.request
    }

    /// The model that answered, or else the one that was asked.
    pub fn model(&self) -> Option<&str> {
        self.response.model.as_deref().or(self.request().model.as_deref())
    }

    fn never_arrived(&self) -> bool {
        self.response.broke_off == Some(CloseReason::Unreachable)
    }
}

impl ToolCall {
    pub(crate) fn new(opening: ToolOpening, ending: Ending) -> Self {
        Self {
            opening,
            ending,
            result: None,
            context: None,
            result_rates: ResultRates::default(),
            sub_agent_cost: None,
            findings: Vec::new(),
        }
    }
}

impl Growth {
    pub fn method(self) -> &'static str {
        if self.is_apportioned { "apportioned" } else { "measured" }
    }
}

impl ToolOpening {
    pub(crate) fn to_pending(&self, returned: Option<Timestamp>) -> PendingToolCall {
        PendingToolCall {
            span: self.position.own.clone(),
            tool: self.tool.clone(),
            asked: self.time,
            returned,
        }
    }
}
