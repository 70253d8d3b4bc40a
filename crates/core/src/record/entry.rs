//! One line of a recording or tee log.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_with::skip_serializing_none;

use super::api::{ApiProgress, ApiStart};
use super::carry::Carry;
use super::close::CloseReason;
use super::defaults::is_default;
use super::header::Header;
use super::message::{Joined, Message, Side};
use super::model::{ModelRequest, ModelResponse, ToolUse};
use super::oauth::OAuthExchange;
use super::previous::PreviousState;
use crate::ids::{ExchangeId, RecordingId, SpanId, TraceId};
use crate::observation::Loss;

#[derive(Clone, Debug)]
pub struct Record {
    pub time: Timestamp,
    pub recording: RecordingId,
    /// The record's number, which counts up within a recording. The records that open a later
    /// segment repeat the last number.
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
    /// The last call of a thread that an earlier process saw, and that this one resumes.
    Resumed(Carry),
    ApiStart(Box<ApiStart>),
    ApiProgress(Box<ApiProgress>),
    Stderr,
    Gap(Gap),
    ExchangeEnd(ExchangeEnd),
    Challenge(Challenge),
    Resume(Resume),
    Refusal(Refusal),
    SessionEnd(SessionEnd),
    #[serde(rename = "recall")]
    PreviousState(PreviousState),
    ResourceMismatch(ResourceMismatch),
    #[serde(rename = "oauth")]
    OAuth(Box<OAuthExchange>),
    /// A span of toolspan's own work.
    Span(OwnSpan),
    /// Time passed with no traffic, and a timer in the analysis ran out.
    Tick,
    Exit(Exit),
}

/// Where an event is in its recording. It is the same live and when read back, so delivery stores
/// it to remember how far it has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventOffset {
    /// The number of the record that caused the event.
    pub seq: u64,
    /// Orders the events of that record.
    pub index: u32,
}

impl EventOffset {
    /// This offset comes after every event.
    pub const END: Self = Self { seq: u64::MAX, index: 0 };
}

/// The content of a message or line, with its credentials masked.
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

/// Gives the final token counts of a message that was recorded as `provisional`. Only earlier
/// versions wrote it, because their tokenizer took time to load.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recount {
    /// The number of the message's record.
    pub of: u64,
    /// The message with exact counts. It is absent if the tokenizer loaded too late, and then the
    /// estimates are final.
    pub corrected: Option<Box<Message>>,
}

/// Gives the parent of an MCP tool call that was recorded as `joining`.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Join {
    /// The number of the call's record.
    pub of: u64,
    /// The model's tool call. It is absent unless exactly one matched.
    pub to: Option<Joined>,
}

/// Traffic that was forwarded, but not read or not recorded.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gap {
    pub reason: GapReason,
    pub bytes: u64,
    /// How many messages those bytes held, if that is known.
    pub messages: Option<u64>,
    /// The calls that began in those bytes, and so have no spans.
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: u64,
    pub exchange: Option<ExchangeId>,
    pub session: Option<Arc<str>>,
}

impl Gap {
    pub fn new(reason: GapReason, bytes: u64) -> Self {
        Self { reason, bytes, messages: None, calls: 0, exchange: None, session: None }
    }

    pub fn of_overload(Loss { bytes, calls }: Loss) -> Self {
        Self { calls, ..Self::new(GapReason::Overload, bytes) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GapReason {
    Overload,
    /// The body's content encoding could not be decoded within the limits.
    Undecodable,
    InternalError,
    /// The traffic was read, but its records could not be written.
    Unrecorded,
    #[serde(other)]
    Unknown,
}

/// An HTTP exchange ended, perhaps before its calls were answered.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExchangeEnd {
    pub exchange: ExchangeId,
    pub how: CloseReason,
    pub status: Option<u16>,
    pub detail: Option<String>,
    /// Whether the answers may yet come on another stream.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resumable: bool,
}

/// The server answered 401, and asked for a bearer token.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Challenge {
    pub exchange: ExchangeId,
}

/// toolspan answered a request with 403, because of its `Host` or its `Origin`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub reason: String,
}

/// `exchange` resumes the event stream that began on the exchange `of`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resume {
    pub exchange: ExchangeId,
    pub of: ExchangeId,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SessionEnd {
    pub session: Arc<str>,
    pub by: Side,
}

/// OAuth's resource is on one host, but the client dialled another. Sign-in cannot work then.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

/// The last record. It says how toolspan's child ended, if there was one: the server or the host.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<i32>,
    /// Why the child could not start.
    pub error: Option<String>,
    /// Whether the child was told to stop, by a signal or by the closing of its output.
    pub requested: bool,
    pub input_ended: bool,
}

impl Exit {
    /// Whether a child ended or failed to start. Otherwise toolspan itself was stopped.
    pub fn is_of_child(&self) -> bool {
        self.code.is_some() || self.signal.is_some() || self.error.is_some()
    }

    /// Gives words such as "exited with code 3", to follow "the server" or "the host".
    pub fn describe(&self) -> String {
        match (&self.error, self.signal, self.code) {
            (Some(error), ..) => format!("could not start: {error}"),
            (_, Some(signal), _) => format!("was ended by signal {signal}"),
            (.., Some(code)) => format!("exited with code {code}"),
            _ => "was no longer watched".into(),
        }
    }
}

impl Record {
    /// Appends the record to `out` as one line.
    pub fn write_line(&self, out: &mut Vec<u8>, with_body: bool) {
        #[derive(Serialize)]
        struct Line<'a> {
            time: Timestamp,
            run: RecordingId,
            seq: u64,
            #[serde(flatten)]
            entry: &'a Entry,
            #[serde(flatten)]
            body: Option<&'a Body>,
        }
        let body = if with_body { self.body.as_ref() } else { None };
        let line =
            Line { time: self.time, run: self.recording, seq: self.seq, entry: &self.entry, body };
        serde_json::to_writer(&mut *out, &line).expect("records have only string keys");
        out.push(b'\n');
    }

    /// `Ok(None)` is a record of a type that this version does not know.
    pub fn parse(line: &str) -> serde_json::Result<Option<Self>> {
        // A derived tagged enum would parse the body into values, and lose its exact text.
        #[derive(Deserialize)]
        struct Line<'a> {
            r#type: &'a str,
            time: Timestamp,
            run: RecordingId,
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
            "resumed" => Entry::Resumed(from_str(line)?),
            "api_start" => Entry::ApiStart(from_str(line)?),
            "api_progress" => Entry::ApiProgress(from_str(line)?),
            "stderr" => Entry::Stderr,
            "gap" => Entry::Gap(from_str(line)?),
            "exchange_end" => Entry::ExchangeEnd(from_str(line)?),
            "challenge" => Entry::Challenge(from_str(line)?),
            "refusal" => Entry::Refusal(from_str(line)?),
            "resume" => Entry::Resume(from_str(line)?),
            "session_end" => Entry::SessionEnd(from_str(line)?),
            "recall" => Entry::PreviousState(from_str(line)?),
            "resource_mismatch" => Entry::ResourceMismatch(from_str(line)?),
            "oauth" => Entry::OAuth(from_str(line)?),
            "span" => Entry::Span(from_str(line)?),
            "tick" => Entry::Tick,
            "exit" => Entry::Exit(from_str(line)?),
            _ => return Ok(None),
        };
        let body = message.map(Body::Message).or(text.map(Body::Text)).or(base64.map(Body::Base64));
        Ok(Some(Self { time, recording: run, seq, entry, body }))
    }
}
