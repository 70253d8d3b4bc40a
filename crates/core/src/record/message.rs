//! The `message` record: the facts that the analysis needs about one MCP message, without its
//! content.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::defaults::is_default;
use crate::ids::{Digest, ExchangeId};
use crate::tokens::Tokens;
use crate::wire::jsonrpc::{MessageKind, RequestId};
use crate::wire::traceparent::TraceContext;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    #[default]
    Client,
    Server,
    #[serde(other)]
    Unknown,
}

impl Side {
    pub fn other(self) -> Self {
        match self {
            Self::Client => Self::Server,
            Self::Server => Self::Client,
            Self::Unknown => Self::Unknown,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Client => "client",
            Self::Server => "server",
            Self::Unknown => "peer",
        }
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    pub from: Side,
    pub kind: MessageKind,
    pub id: Option<RequestId>,
    pub method: Option<String>,
    pub tool: Option<String>,
    pub prompt: Option<String>,
    pub uri: Option<String>,
    pub bytes: u64,
    /// When the message's first byte was seen, if that was earlier than its last byte.
    pub began: Option<Timestamp>,
    /// The message's index in a batch.
    pub batch: Option<u32>,
    pub session: Option<Arc<str>>,
    pub http: Option<Box<Http>>,
    /// The user that `--user-from` found, on a request or a notification.
    pub user: Option<Box<str>>,

    /// The tokens in a request's arguments, or in a result.
    pub tokens: Option<Tokens>,
    /// How many of a result's tokens are in its structured content.
    pub structured_tokens: Option<u64>,
    /// The token usage that the result itself reports.
    pub usage: Option<Usage>,
    pub failure: Option<Box<Failure>>,
    pub tools: Option<Vec<ListedTool>>,
    /// Whether the server has more tools than `tools` lists.
    #[serde(skip_serializing_if = "is_default")]
    pub more: bool,
    /// Whether a `tools/list` request has no cursor, and so asks for the first page.
    #[serde(skip_serializing_if = "is_default")]
    pub first_page: bool,
    pub sampling: Option<Box<Sampling>>,
    pub peer: Option<Box<Peer>>,
    pub protocol: Option<String>,
    /// The JSON-RPC version, if it is not 2.0.
    pub jsonrpc: Option<String>,
    /// A hash of the canonical arguments, under the state folder's key.
    pub arguments: Option<Digest>,
    /// The id that the model gave this tool call.
    pub call_id: Option<String>,
    /// The id of the item of model output that led to this call. One item, such as a script, can
    /// call several tools.
    pub item_id: Option<String>,
    /// Whether a result held a credential.
    #[serde(skip_serializing_if = "is_default")]
    pub secret: bool,
    /// The rule that found the credential. Older recordings have only `secret`.
    pub secret_rule: Option<super::SecretRule>,
    /// The first rule of the tool's schema that the arguments or the result break.
    pub violation: Option<Box<super::Violation>>,

    pub parent: Option<TraceContext>,
    /// The trace context that `--propagate` wrote into the request.
    pub propagated: Option<TraceContext>,
    pub joined: Option<Box<Joined>>,
    pub progress_token: Option<Digest>,
    pub progress: Option<Box<Progress>>,
    pub cancels: Option<RequestId>,
    /// The reason that a cancellation gives.
    pub reason: Option<String>,
    pub task: Option<Box<Task>>,
    pub round: Option<Box<Round>>,

    /// Whether a later `exchange_end` record says how the server took this notification.
    #[serde(skip_serializing_if = "is_default")]
    pub awaits_status: bool,
    /// Whether only the two ends of the message were read.
    #[serde(skip_serializing_if = "is_default")]
    pub cut: bool,
    /// Whether the body was dropped because of overload.
    #[serde(skip_serializing_if = "is_default")]
    pub body_dropped: bool,
    /// Whether the token counts are estimates that a later `recount` record makes final. Only
    /// earlier versions set it.
    #[serde(skip_serializing_if = "is_default")]
    pub provisional: bool,
    /// Whether a later `join` record gives the parent.
    #[serde(skip_serializing_if = "is_default")]
    pub joining: bool,
}

impl Message {
    pub fn method(&self) -> &str {
        self.method.as_deref().unwrap_or_default()
    }

    /// The tool or prompt that a request names.
    pub fn target(&self) -> Option<&str> {
        self.tool.as_deref().or(self.prompt.as_deref())
    }

    /// Whether the client asks for more than a listing or a setting.
    pub fn asks_for_work(&self) -> bool {
        self.from == Side::Client
            && matches!(self.method(), "tools/call" | "prompts/get" | "resources/read")
    }

    pub fn is_about_tools(&self) -> bool {
        self.tool.is_some() || self.tools.is_some()
    }

    /// Whether the ids in the message's session all come from one client. HTTP clients without a session
    /// can use the same ids, and only their exchanges tell them apart.
    pub fn has_one_client(&self) -> bool {
        self.session.is_some() || self.http.is_none()
    }

    /// What a client without a session says about itself in this message.
    pub fn client_outside_session(&self) -> Option<Box<Peer>> {
        (self.from == Side::Client && !self.has_one_client()).then(|| self.peer.clone()).flatten()
    }

    /// The trace contexts that the sender gave: the one in `_meta`, and the one in the HTTP headers.
    pub fn sent_parents(&self) -> [Option<&TraceContext>; 2] {
        [self.parent.as_ref(), self.http.as_ref().and_then(|http| http.parent.as_ref())]
    }

    pub fn exchange(&self) -> Option<ExchangeId> {
        self.http.as_ref().map(|http| http.exchange)
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Http {
    pub exchange: ExchangeId,
    #[serde(skip_serializing_if = "is_default")]
    pub http2: bool,
    /// The client's address. It is recorded only under `--role server`, whose spans show it.
    pub client: Option<SocketAddr>,
    /// The client's address as a trusted proxy gave it.
    pub forwarded_for: Option<IpAddr>,
    pub status: Option<u16>,
    /// The context in the request's headers.
    pub parent: Option<TraceContext>,
}

/// The model's tool call that an MCP call carries out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Joined {
    pub span: TraceContext,
    pub by: JoinedBy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JoinedBy {
    Id,
    Arguments,
    #[serde(other)]
    Unknown,
}

impl JoinedBy {
    pub fn name(self) -> &'static str {
        match self {
            Self::Id => "id",
            Self::Arguments => "arguments",
            Self::Unknown => "unknown",
        }
    }
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input: Option<u64>,
    pub output: Option<u64>,
}

/// A JSON-RPC error or, in a result, a tool's `isError`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Failure {
    pub code: Option<i64>,
    /// The error's text, masked. A tool's error text is content, so it is kept only when content is
    /// captured.
    pub text: Option<String>,
    pub class: Option<ErrorClass>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorClass {
    Auth,
    RateLimit,
    Timeout,
    NotFound,
    InvalidArguments,
    #[serde(other)]
    Unknown,
}

impl ErrorClass {
    /// `code` is a JSON-RPC error code or an HTTP status.
    pub fn of_code(code: i64) -> Option<Self> {
        match code {
            401 | 403 => Some(Self::Auth),
            429 => Some(Self::RateLimit),
            408 | 504 => Some(Self::Timeout),
            -32601 | -32002 | 404 => Some(Self::NotFound),
            -32602 => Some(Self::InvalidArguments),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Auth => "auth",
            Self::RateLimit => "rate_limit",
            Self::Timeout => "timeout",
            Self::NotFound => "not_found",
            Self::InvalidArguments => "invalid_arguments",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedTool {
    pub name: String,
    /// A hash of the tool's name, description and schemas.
    pub hash: Digest,
    pub tokens: Tokens,
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub idempotent: bool,
    /// Whether only an MCP App may call the tool, so that hosts hide it from the model.
    #[serde(default, skip_serializing_if = "is_default")]
    pub app_only: bool,
    /// Whether an MCP App shows the tool's results.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_app: bool,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sampling {
    pub model: Option<String>,
    pub max_tokens: Option<u64>,
    pub temperature: Option<f64>,
    pub stop_sequences: Option<Vec<String>>,
    pub stop_reason: Option<String>,
}

/// What a client or server says about itself.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Peer {
    pub name: Option<String>,
    pub version: Option<String>,
    /// The names of the declared capabilities, such as `tools` and `tools.listChanged`.
    pub capabilities: Option<Vec<String>>,
}

impl Peer {
    /// Fills in the missing fields from `old`. Since MCP 2026-07-28, a result may name the server
    /// without repeating its capabilities.
    pub fn or(&self, old: Self) -> Self {
        Self {
            name: self.name.clone().or(old.name),
            version: self.version.clone().or(old.version),
            capabilities: self.capabilities.clone().or(old.capabilities),
        }
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub done: Option<f64>,
    pub total: Option<f64>,
    /// The progress message. It is kept only when content is captured.
    pub text: Option<String>,
}

/// The task that a message creates, reports on or belongs to.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub id: Digest,
    pub status: Option<TaskStatus>,
    /// The task's final result or error, if the message includes it.
    pub response: Option<Message>,
    /// Whether this request fetches the task's result, which then goes on the task's span too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fetches_result: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    Working,
    Completed,
    Failed,
    Cancelled,
    #[serde(other)]
    Unknown,
}

/// One half of an input round. In a result it holds the server's requests for input, and in a
/// request it holds the client's answers.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Round {
    pub state: Option<Digest>,
    pub inputs: Vec<Input>,
}

/// A request or result that travels inside another message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    pub key: Digest,
    pub facts: Message,
}
