//! The state of model traffic.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::spans::{Callers, Ending, SpanPosition};
use crate::ids::{Digest, ModelCallId, SpanId};
use crate::record::layout::Layout;
use crate::record::model::{ModelRequest, ToolUse};
use crate::tokens::Tokens;
use crate::wire::model::BilledUsage;
use crate::wire::traceparent::TraceContext;

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct OpenRun {
    pub start: RunStart,
    #[serde(rename = "errand")]
    pub prompt_id: Option<String>,
    pub totals: Totals,
    pub calls: BTreeMap<ModelCallId, OpenCall>,
    pub tools: Vec<OpenTool>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosted: Vec<ToolOpening>,
    pub failed: Option<FailedCall>,
    pub may_go_on: bool,
    pub latest: Ending,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct RunStart {
    pub time: Timestamp,
    #[serde(rename = "place")]
    pub position: SpanPosition,
    pub conversation: Option<String>,
    pub sub_agent: Option<String>,
    #[serde(default)]
    pub origin: Origin,
}

#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
pub struct Origin {
    pub session: Option<String>,
    pub started_by: Option<(SpanId, String)>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    pub turns: u64,
    pub model_calls: u64,
    pub tool_calls: u64,
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cost: f64,
    pub without_usage: u64,
    pub without_cost: u64,
    pub carried: BTreeMap<String, Carried>,
}

#[derive(Serialize, Deserialize)]
pub struct Carried {
    pub tokens: u64,
    pub cost: Option<f64>,
    #[serde(default)]
    pub is_estimated: bool,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct OpenCall {
    pub opening: ModelOpening,
    pub base: Option<FinishedCall>,
    pub returned: Vec<(usize, OpenTool)>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct ModelOpening {
    #[serde(rename = "place")]
    pub position: SpanPosition,
    pub turn: u64,
    pub request: Box<ModelRequest>,
    pub after: Vec<String>,
    pub content: PromptContent,
    pub callers: Option<Callers>,
    #[serde(default)]
    pub origin: Origin,
}

#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PromptContent {
    pub instructions: Option<String>,
    pub tools: Option<String>,
    pub messages: Option<String>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct OpenTool {
    pub opening: ToolOpening,
    pub result: Option<(Ending, Tokens)>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct ToolOpening {
    pub time: Timestamp,
    #[serde(rename = "place")]
    pub position: SpanPosition,
    pub turn: u64,
    pub conversation: Option<String>,
    pub tool: Box<ToolUse>,
    pub content: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct FailedCall {
    #[serde(rename = "exchange")]
    pub call: ModelCallId,
    pub turn: u64,
    pub messages: Option<Digest>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct FinishedCall {
    pub run: u64,
    pub whole: Digest,
    pub response_id: Option<Digest>,
    pub setup: Digest,
    pub model: Option<String>,
    pub usage: BilledUsage,
    pub inner_passes: bool,
    #[serde(rename = "ledger")]
    pub result_tokens: ResultTokens,
    pub thread: Option<Thread>,
}

#[derive(Serialize, Deserialize)]
pub struct Thread {
    pub layout: Layout,
    pub began: Timestamp,
    pub epoch: Digest,
    pub is_chained: bool,
    pub is_compaction: bool,
    pub has_cache: bool,
    pub estimated: BTreeSet<String>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct Delegation {
    pub span: TraceContext,
    pub tool: String,
    pub session: Option<String>,
    pub task: Option<Digest>,
    pub thread: Option<Digest>,
    pub cost: Option<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct ResultTokens {
    pub tokens: BTreeMap<String, u64>,
}
