//! One line of a recording or tee log.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_with::skip_serializing_none;

use super::header::Header;
use super::is_default;
use super::message::{Joined, ListedTool, Message, Side};
use super::model::{ModelRequest, ModelResponse, ToolUse};
use crate::digest::{Digest, RunId, SpanId, TraceId};

#[derive(Clone, Debug)]
pub struct Record {
    pub time: Timestamp,
    pub run: RunId,
    /// Counts up within a run. The lines that open a later segment repeat the last number used.
    pub seq: u64,
    pub entry: Entry,
    pub body: Option<Body>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    Start(Arc<Header>),
    /// Part of the analysis's state, repeated so that a segment can be read alone.
    Carry(Carry),
    Message(Box<Message>),
    Recount(Recount),
    Join(Join),
    ModelRequest(Box<ModelRequest>),
    ToolUse(Box<ToolUse>),
    ModelResponse(Box<ModelResponse>),
    Stderr,
    Gap(Gap),
    ExchangeEnd(ExchangeEnd),
    Resume(Resume),
    SessionEnd(SessionEnd),
    Recall(Recall),
    ResourceMismatch(ResourceMismatch),
    /// A span of toolspan's own work.
    Span(OwnSpan),
    /// Time passed with no traffic, and a timer in the analysis ran out.
    Tick,
    Exit(Exit),
}

/// Where an event stands in its run: the same live and read back, so it can mark delivery.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The record that caused it.
    pub seq: u64,
    pub index: u32,
}

impl Position {
    /// Past a run's last event.
    pub const END: Self = Self { seq: u64::MAX, index: 0 };
}

/// What was said, masked.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    Message(Box<RawValue>),
    Text(String),
    Base64(String),
}

impl Body {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Message(json) => Some(json.get()),
            Self::Text(text) => Some(text),
            Self::Base64(_) => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Carry {
    pub state: Box<RawValue>,
}

/// Settles the token counts of a provisional message.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recount {
    pub of: u64,
    /// Absent if the tokenizer came too late and the heuristic counts stand.
    pub corrected: Option<Box<Message>>,
}

/// Settles the parent of a tool call that was `joining`.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Join {
    pub of: u64,
    /// Absent if no call of a model's matched, or several did.
    pub to: Option<Joined>,
}

/// Traffic that was forwarded but not read.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gap {
    pub reason: GapReason,
    pub bytes: u64,
    pub exchange: Option<u64>,
    pub session: Option<Arc<str>>,
}

impl Gap {
    pub fn overload(bytes: u64, exchange: Option<u64>) -> Self {
        Self { reason: GapReason::Overload, bytes, exchange, session: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GapReason {
    Overload,
    /// A content encoding that could not be decoded within the limits.
    Undecodable,
    #[serde(other)]
    InternalError,
}

/// An HTTP exchange ended, perhaps before its calls were answered.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExchangeEnd {
    pub exchange: u64,
    pub how: Closure,
    pub status: Option<u16>,
    pub detail: Option<String>,
    /// Whether the answers may yet come on another stream.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resumable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Closure {
    Complete,
    ClientLeft,
    /// The upstream's connection broke.
    Broken,
    /// No connection could be made, and we answered 502.
    Unreachable,
    /// We were stopping, and ended it.
    Drained,
}

/// `exchange` takes up the stream of the exchange numbered `of`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resume {
    pub exchange: u64,
    pub of: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SessionEnd {
    pub session: Arc<str>,
    pub by: Side,
}

/// What the server's last run knew, for findings that span two runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Recall {
    pub tools: Vec<ListedTool>,
    pub doubts: Vec<Doubt>,
}

/// A tool call that was cancelled or unanswered, and so may or may not have taken effect.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Doubt {
    pub tool: String,
    pub arguments: Digest,
    pub time: Timestamp,
    pub cancelled: bool,
}

/// The hosts of OAuth's resource and of the client's URL, which must be the same and are not.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResourceMismatch {
    pub resource: String,
    pub dialled: String,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OwnSpan {
    pub name: String,
    pub trace: TraceId,
    pub span: SpanId,
    pub parent: Option<SpanId>,
    pub began: Timestamp,
    pub ended: Timestamp,
    pub error: Option<String>,
    pub attributes: BTreeMap<String, String>,
}

/// The run's end. For a wrapper, how the server ended.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<i32>,
    /// Why the server could not start.
    pub error: Option<String>,
    /// Whether it was told to stop, by a signal or by its output being closed.
    pub requested: bool,
    pub input_ended: bool,
}

impl Record {
    /// Appends the record to `out` as one line.
    pub fn write_line(&self, out: &mut Vec<u8>, with_body: bool) {
        #[derive(Serialize)]
        struct Line<'a> {
            time: Timestamp,
            run: RunId,
            seq: u64,
            #[serde(flatten)]
            entry: &'a Entry,
            #[serde(flatten)]
            body: Option<&'a Body>,
        }
        let body = self.body.as_ref().filter(|_| with_body);
        let line = Line { time: self.time, run: self.run, seq: self.seq, entry: &self.entry, body };
        serde_json::to_writer(&mut *out, &line).expect("records have only string keys");
        out.push(b'\n');
    }

    /// `Ok(None)` is a record of a type that this version does not know.
    pub fn parse(line: &str) -> serde_json::Result<Option<Self>> {
        // serde's tagged enums buffer a line as values, which a raw body would not survive.
        #[derive(Deserialize)]
        struct Line<'a> {
            r#type: &'a str,
            time: Timestamp,
            run: RunId,
            #[serde(default)]
            seq: u64,
            message: Option<Box<RawValue>>,
            text: Option<String>,
            base64: Option<String>,
        }
        use serde_json::from_str;

        let Line { r#type, time, run, seq, message, text, base64 } = from_str(line)?;
        let entry = match r#type {
            "start" => Entry::Start(from_str(line)?),
            "carry" => Entry::Carry(from_str(line)?),
            "message" => Entry::Message(from_str(line)?),
            "recount" => Entry::Recount(from_str(line)?),
            "join" => Entry::Join(from_str(line)?),
            "model_request" => Entry::ModelRequest(from_str(line)?),
            "tool_use" => Entry::ToolUse(from_str(line)?),
            "model_response" => Entry::ModelResponse(from_str(line)?),
            "stderr" => Entry::Stderr,
            "gap" => Entry::Gap(from_str(line)?),
            "exchange_end" => Entry::ExchangeEnd(from_str(line)?),
            "resume" => Entry::Resume(from_str(line)?),
            "session_end" => Entry::SessionEnd(from_str(line)?),
            "recall" => Entry::Recall(from_str(line)?),
            "resource_mismatch" => Entry::ResourceMismatch(from_str(line)?),
            "span" => Entry::Span(from_str(line)?),
            "tick" => Entry::Tick,
            "exit" => Entry::Exit(from_str(line)?),
            _ => return Ok(None),
        };
        let body = message.map(Body::Message).or(text.map(Body::Text)).or(base64.map(Body::Base64));
        Ok(Some(Self { time, run, seq, entry, body }))
    }
}
