//! The events of MCP traffic.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::api::{ApiRefusal, TimeSplit};
use super::ending::Ending;
use super::finding::Finding;
use super::log::CallLogs;
use super::position::SpanPosition;
use crate::record::Exit;
use crate::record::header::Header;
use crate::record::message::{ListedTool, Message, Peer, Progress};

/// A request or notification from either side, and how it ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operation {
    pub kind: OperationKind,
    pub opening: Opening,
    pub ending: Ending,
    pub handshake: Arc<Handshake>,
    pub inside: Inside,
}

/// What the server did while it worked on a call.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inside {
    /// This is known only under `--api-calls`.
    pub time: Option<TimeSplit>,
    pub refusal: Option<ApiRefusal>,
    /// The list price of the model calls that the server made for this call and for no other.
    pub model_cost: Option<f64>,
    pub logs: CallLogs,
    /// On a wrapped server's first answer, when the client sent its first request.
    pub start_up_began: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OperationKind {
    Request,
    Notification,
    /// A request that the server sent inside an `input_required` result.
    Input,
    /// Work that a request started, and that went on after the request was answered.
    Task,
}

/// All that is known of an operation before it ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opening {
    pub time: Timestamp,
    pub position: SpanPosition,
    pub request: Box<Message>,
    /// The arguments, if content is captured.
    pub content: Option<String>,
    pub progress: Vec<(Timestamp, Progress)>,
    pub progress_dropped: u32,
    /// How many `input_required` rounds came before this request.
    pub earlier_rounds: u32,
    /// Whether another request in flight had the same id.
    pub ambiguous: bool,
    /// Whether the same tool was called with the same arguments while this call was open.
    pub repeated: bool,
    pub findings: Vec<Finding>,
    /// For a server's message outside a session, the client whose request it belongs to.
    pub recipient: Option<Box<Peer>>,
}

/// The server listed these tools.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listing {
    pub tools: Vec<ListedTool>,
    /// Whether they are all of its tools, so that they replace the earlier listings.
    pub is_whole: bool,
}

/// The protocol version, and what the client and the server have said about themselves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Handshake {
    pub protocol: Option<String>,
    pub client: Option<Box<Peer>>,
    pub server: Option<Box<Peer>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SessionSummary {
    pub id: Option<Arc<str>>,
    pub began: Timestamp,
    pub ended: Timestamp,
    /// A session has a span only under `--trace-per session`.
    pub position: Option<SpanPosition>,
    pub handshake: Arc<Handshake>,
    pub failed: bool,
}

/// A wrapped server could not start, or ended when nobody had asked it to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ServerFailure {
    pub time: Timestamp,
    pub position: SpanPosition,
    pub exit: Exit,
    pub before_handshake: bool,
    /// The end of the server's stderr, if content is captured.
    pub stderr: Option<String>,
    pub findings: Vec<Finding>,
}

impl Opening {
    pub fn new(time: Timestamp, position: SpanPosition, request: Box<Message>) -> Self {
        Self {
            time,
            position,
            request,
            content: None,
            progress: Vec::new(),
            progress_dropped: 0,
            earlier_rounds: 0,
            ambiguous: false,
            repeated: false,
            findings: Vec::new(),
            recipient: None,
        }
    }
}

impl Operation {
    pub fn request(&self) -> &Message {
        &self.opening.request
    }

    pub fn response(&self) -> Option<&Message> {
        self.ending.response.as_deref()
    }

    pub fn user(&self) -> Option<&str> {
        self.request().user.as_deref()
    }

    pub fn client_name(&self) -> Option<&str> {
        self.handshake.client.as_ref()?.name.as_deref()
    }

    pub fn is_tool_call(&self) -> bool {
        self.kind == OperationKind::Request && self.request().method() == "tools/call"
    }

    /// How long the client waited for the server to start, if this is its first answer.
    pub fn start_up_seconds(&self) -> Option<f64> {
        self.ending.seconds_since(self.inside.start_up_began?)
    }

    /// Whether the server does the client's work in this operation, and may call APIs and log for it.
    pub fn is_work(&self) -> bool {
        self.request().asks_for_work()
    }

    pub fn end(&self) -> Timestamp {
        self.ending.time.max(self.opening.time)
    }

    pub fn seconds(&self) -> Option<f64> {
        self.ending.seconds_since(self.opening.time)
    }
}

impl ServerFailure {
    pub fn describe(&self) -> String {
        let is_early = self.before_handshake && self.exit.error.is_none();
        let when = if is_early { " before it answered anything" } else { "" };
        format!("the server {}{when}", self.exit.describe())
    }

    /// When the failure's span begins. A server that never answered was failing from its start.
    pub fn began(&self, header: &Header) -> Timestamp {
        if self.before_handshake { header.began } else { self.time }
    }
}
