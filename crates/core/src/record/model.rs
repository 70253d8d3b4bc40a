//! The facts of a model call: its request, each tool that the model asks for, and its response.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::close::CloseReason;
use super::defaults::is_default;
use super::layout::{Layout, MissCause};
use super::message::ErrorClass;
use crate::ids::{Digest, ExchangeId, ModelCallId};
use crate::tokens::Tokens;
use crate::wire::model::{Api, BilledUsage, Charges, Parameters, Platform};
use crate::wire::traceparent::TraceContext;

/// The conventions' histogram buckets for model calls, in seconds. `chunk_waits` is grouped by them.
pub const SECOND_BUCKETS: [f64; 14] =
    [0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92];

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelRequest {
    pub exchange: ExchangeId,
    /// Older recordings lack this field, so read it through `call_id`.
    pub call: Option<ModelCallId>,
    pub api: Api,
    pub platform: Option<Platform>,
    pub host: String,
    pub port: u16,
    pub began: Timestamp,
    pub bytes: u64,
    pub parent: Option<TraceContext>,
    pub conversation: Option<String>,
    pub sub_agent: Option<String>,
    /// The host's id for the agent session, if that is not the conversation's id.
    pub session: Option<String>,
    /// The host's id for the user's prompt. Codex sends it as `turn_id`, and Claude Code in a header.
    #[serde(rename = "errand")]
    pub prompt_id: Option<String>,
    /// Whether this is a side call, if the host says. Read it through `is_side_call`.
    pub side_call: Option<bool>,
    /// Whether the host says that it asks for a summary, to replace the history with.
    #[serde(skip_serializing_if = "is_default")]
    pub compaction: bool,
    pub model: Option<String>,
    pub stream: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub offers_no_tools: bool,
    pub parameters: Parameters,
    pub previous_response: Option<String>,
    /// This is absent if the request's body could not be read.
    pub history: Option<History>,
}

impl ModelRequest {
    pub fn call_id(&self) -> ModelCallId {
        call_id(self.call, self.exchange)
    }

    pub fn results(&self) -> &[ToolResult] {
        self.history.as_ref().map_or(&[], |history| &history.added.results)
    }

    /// Older recordings have none.
    pub fn layout(&self) -> Option<&Layout> {
        self.history.as_ref()?.layout.as_deref()
    }

    pub fn adds_more_than_results(&self) -> bool {
        self.history.as_ref().is_some_and(|history| history.added.other_tokens > 0)
    }

    /// Whether this call only checks that a model can be used. Claude Code on Bedrock starts so.
    pub fn is_probe(&self) -> bool {
        self.is_side_call() && self.parameters.max_tokens == Some(1)
    }

    /// Whether the host made this call for its own purposes, such as writing a title.
    pub fn is_side_call(&self) -> bool {
        let is_bare = self.offers_no_tools && self.results().is_empty();
        self.side_call.unwrap_or(is_bare && self.conversation.is_some() && self.prompt_id.is_none())
    }
}

/// How a request's messages relate to those of earlier requests.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct History {
    /// A hash of all the request's messages, and of the previous response's id if it names one.
    pub whole: Digest,
    /// A hash of the messages before the added ones. If the request names a previous response, it
    /// is a hash of that id instead.
    pub extends: Digest,
    /// A hash of the request's instructions and tool definitions.
    pub setup: Digest,
    /// How many messages are left out of the record's body, since earlier records have them.
    pub omitted: u64,
    pub layout: Option<Box<Layout>>,
    #[serde(flatten)]
    pub added: Added,
}

/// What a request adds to the model's own last output.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Added {
    pub results: Vec<ToolResult>,
    /// The estimated tokens of everything added but the tool results.
    pub other_tokens: u64,
    /// Whether anything added is not text, and so has no estimate.
    pub has_media: bool,
    /// Whether the reasoning in the model's last output is part of this input too.
    pub keeps_reasoning: bool,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolResult {
    pub id: Option<String>,
    pub name: Option<String>,
    pub tokens: Tokens,
    /// Its size as a [`Layout`] counts it.
    pub estimate: u64,
    pub hash: Option<Digest>,
    #[serde(skip_serializing_if = "is_default")]
    pub is_error: bool,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolUse {
    pub exchange: ExchangeId,
    /// Older recordings lack this field, so read it through `call_id`.
    pub call: Option<ModelCallId>,
    pub id: Option<String>,
    pub item: Option<String>,
    pub name: String,
    pub namespace: Option<String>,
    /// A hash of the canonical arguments, under the state folder's key.
    pub arguments: Digest,
    pub tokens: Tokens,
    /// A hash of the argument that could be a sub-agent's prompt.
    pub task: Option<Digest>,
    /// The MCP servers whose tools a script names, as Codex's `exec` does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scripted_servers: Vec<String>,
    /// When the tool call began. It is set only for a hosted tool, which the provider runs itself.
    /// The record's own time is then the call's end, unless it awaits its result.
    pub hosted: Option<Timestamp>,
    /// Whether a hosted tool failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_error: bool,
    /// Whether the reply ended before a hosted tool's result. A later response may then hold it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub awaits_result: bool,
}

impl ToolUse {
    /// The model call whose reply asked for the tool.
    pub fn call_id(&self) -> ModelCallId {
        call_id(self.call, self.exchange)
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelResponse {
    pub exchange: ExchangeId,
    /// Older recordings lack this field, so read it through `call_id`.
    pub call: Option<ModelCallId>,
    pub status: Option<u16>,
    /// How the exchange ended, if it did so before the reply was whole.
    pub broke_off: Option<CloseReason>,
    /// Whether toolspan missed part of the reply.
    #[serde(skip_serializing_if = "is_default")]
    pub unobserved: bool,
    pub error: Option<ModelError>,
    pub bytes: u64,
    pub id: Option<String>,
    pub model: Option<String>,
    pub finish_reasons: Vec<String>,
    pub usage: BilledUsage,
    /// Whether `usage` adds up several passes of the model, such as those before and after a hosted
    /// tool.
    #[serde(skip_serializing_if = "is_default")]
    pub inner_passes: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub late_results: Vec<LateResult>,
    #[serde(skip_serializing_if = "is_default")]
    pub charges: Charges,
    pub cost: Option<Cost>,
    /// The provider's own diagnosis of a cache miss.
    pub miss_cause: Option<MissCause>,
    /// How much of each of a subscription's quotas is used, from 0 to 1, by the name of its window.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub quota: BTreeMap<String, f64>,
    /// The advisor's model, if the cost is missing only because that has no price.
    pub unpriced_advisor: Option<String>,
    pub first_chunk: Option<Timestamp>,
    /// The waits between chunks, grouped by [`SECOND_BUCKETS`]. Each entry is a count of waits, and
    /// their mean in seconds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub chunk_waits: Vec<(u32, f32)>,
}

impl ModelResponse {
    pub fn call_id(&self) -> ModelCallId {
        call_id(self.call, self.exchange)
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelError {
    /// The provider's name for the error, such as `overloaded_error`.
    pub kind: Option<String>,
    /// The error's text, masked. A provider's text can quote the prompt, so it is kept only when
    /// content is captured.
    pub text: Option<String>,
    pub class: Option<ErrorClass>,
}

/// The result of a hosted tool that an earlier reply called.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LateResult {
    pub id: String,
    pub is_error: bool,
    pub time: Timestamp,
}

/// A model call's cost at list price, in US dollars.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub total: f64,
    pub input: f64,
    /// What the input would have cost if all of it had been read from the cache.
    pub if_cached: Option<f64>,
    /// What it would have cost if none had been read from the cache or written to it.
    pub if_uncached: Option<f64>,
}

/// In a recording without call ids, each exchange carries one call and its number serves as the id.
fn call_id(call: Option<ModelCallId>, exchange: ExchangeId) -> ModelCallId {
    call.unwrap_or(ModelCallId(exchange.0))
}
