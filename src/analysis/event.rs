//! What analysis concludes from records.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::agents::event::{AgentRun, Ask, ModelCall, ToolCall};
use super::findings::{Finding, Leftover};
use super::place::Place;
use crate::recording::header::Header;
use crate::recording::message::{Failure, ListedTool, Message, Peer, Progress, Side};
use crate::recording::record::{Exit, OwnSpan};
use crate::time::seconds_between;
use crate::wire::jsonrpc::Kind;

#[derive(Clone, Debug)]
pub enum Event {
    Operation(Box<Operation>),
    SessionEnded(Box<SessionSummary>),
    ServerFailed(Box<ServerFailure>),
    Agent(Box<AgentRun>),
    Model(Box<ModelCall>),
    Tool(Box<ToolCall>),
    Ask(Box<Ask>),
    Own(Box<OwnSpan>),
    /// Tools that the server offers.
    Listing(Vec<ListedTool>),
    Finding(Box<Finding>),
    Leftover(Box<Leftover>),
}

/// Something that one side asked for or announced, and how it ended.
#[derive(Clone, Debug)]
pub struct Operation {
    pub shape: Shape,
    pub opening: Opening,
    pub ending: Ending,
    pub handshake: Arc<Handshake>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Request,
    Notification,
    /// A request that travelled inside an `input_required` result.
    Input,
    /// The work that a request started and did not wait for.
    Task,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opening {
    pub time: Timestamp,
    pub place: Place,
    pub request: Box<Message>,
    /// The arguments, if content is captured.
    pub content: Option<String>,
    pub progress: Vec<(Timestamp, Progress)>,
    pub progress_dropped: u32,
    /// How many `input_required` rounds came before this request.
    pub earlier_rounds: u32,
    /// Whether another request in flight had the same id.
    pub ambiguous: bool,
    /// Whether its tool was called again, with the same arguments, before it ended.
    #[serde(default)]
    pub repeated: bool,
    #[serde(default)]
    pub findings: Vec<Finding>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ending {
    pub time: Timestamp,
    pub outcome: Outcome,
    pub response: Option<Box<Message>>,
    /// The result, if content is captured.
    pub content: Option<String>,
    /// Why, where no response says.
    pub cause: Option<Cause>,
    /// When the result came, though the call had been cancelled.
    pub late_result: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ok,
    ToolError,
    Error,
    Cancelled,
    InputRequired,
    Task,
    /// The peer left or the run ended.
    Unanswered,
    /// A gap of ours hides the answer.
    Unobserved,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cause {
    pub text: String,
    /// A low-cardinality name, where the outcome's is not enough.
    pub name: Option<String>,
    pub by: Option<Party>,
    pub status: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Party {
    Client,
    Server,
    Proxy,
}

/// What the two sides have said of themselves.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Handshake {
    pub protocol: Option<String>,
    pub client: Option<Box<Peer>>,
    pub server: Option<Box<Peer>>,
}

#[derive(Clone, Debug)]
pub struct SessionSummary {
    pub id: Option<Arc<str>>,
    pub began: Timestamp,
    pub ended: Timestamp,
    /// Its own span's, under `--trace-per session`.
    pub place: Option<Place>,
    pub handshake: Arc<Handshake>,
    pub failed: bool,
}

#[derive(Clone, Debug)]
pub struct ServerFailure {
    pub time: Timestamp,
    pub place: Place,
    pub exit: Exit,
    pub before_handshake: bool,
    /// The end of its stderr, if content is captured.
    pub stderr: Option<String>,
    pub findings: Vec<Finding>,
}

impl Event {
    /// When it ended, for those that have a time of their own.
    pub fn time(&self) -> Option<Timestamp> {
        match self {
            Self::Operation(operation) => Some(operation.end()),
            Self::SessionEnded(session) => Some(session.ended),
            Self::ServerFailed(failure) => Some(failure.time),
            Self::Agent(run) => Some(run.ending.time),
            Self::Model(call) => Some(call.ending.time),
            Self::Tool(call) => Some(call.ending.time),
            Self::Own(span) => Some(span.ended),
            Self::Finding(finding) => Some(finding.time),
            Self::Leftover(leftover) => Some(leftover.time),
            Self::Ask(_) | Self::Listing(_) => None,
        }
    }

    /// Where its span goes, if it is one of the traffic's.
    pub fn place(&self) -> Option<&Place> {
        match self {
            Self::Operation(operation) => Some(&operation.opening.place),
            Self::SessionEnded(session) => session.place.as_ref(),
            Self::ServerFailed(failure) => Some(&failure.place),
            Self::Agent(run) => Some(&run.start.place),
            Self::Model(call) => Some(&call.opening.place),
            Self::Tool(call) => Some(&call.opening.place),
            Self::Leftover(leftover) => Some(&leftover.place),
            Self::Ask(_) | Self::Own(_) | Self::Listing(_) | Self::Finding(_) => None,
        }
    }

    /// Those that its span carries.
    pub fn findings(&self) -> &[Finding] {
        match self {
            Self::Operation(operation) => &operation.opening.findings,
            Self::ServerFailed(failure) => &failure.findings,
            Self::Model(call) => &call.findings,
            Self::Leftover(leftover) => &leftover.findings,
            _ => &[],
        }
    }
}

impl Opening {
    pub fn new(time: Timestamp, place: Place, request: Box<Message>) -> Self {
        Self {
            time,
            place,
            request,
            content: None,
            progress: Vec::new(),
            progress_dropped: 0,
            earlier_rounds: 0,
            ambiguous: false,
            repeated: false,
            findings: Vec::new(),
        }
    }
}

impl Ending {
    pub fn new(time: Timestamp, outcome: Outcome) -> Self {
        Self { time, outcome, response: None, content: None, cause: None, late_result: None }
    }

    pub fn because(
        time: Timestamp,
        outcome: Outcome,
        text: impl Into<String>,
        by: Option<Party>,
    ) -> Self {
        Self {
            cause: Some(Cause { text: text.into(), by, ..Cause::default() }),
            ..Self::new(time, outcome)
        }
    }

    /// The wall clock can step back; a duration cannot.
    pub fn seconds_since(&self, start: Timestamp) -> f64 {
        seconds_between(start, self.time)
    }

    /// Whether the request may have arrived, and no response ever did.
    pub fn is_unanswered(&self) -> bool {
        let broke = |cause: &Cause| {
            cause.by == Some(Party::Server) && matches!(cause.status, Some(..300 | 502 | 504))
        };
        self.outcome == Outcome::Unanswered
            || self.outcome == Outcome::Error && self.cause.as_ref().is_some_and(broke)
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.response.as_ref()?.failure.as_deref()
    }

    /// Why it ended so, in the response's words or else in ours.
    pub fn reason(&self) -> Option<&str> {
        let stated = self.failure().and_then(|failure| failure.text.as_deref());
        stated.or_else(|| Some(&self.cause.as_ref()?.text))
    }

    pub fn http_status(&self) -> Option<u16> {
        let of_response =
            self.response.as_ref().and_then(|response| response.http.as_ref()?.status);
        of_response.or_else(|| self.cause.as_ref()?.status)
    }

    /// The ending that a response states by itself.
    pub fn answered(time: Timestamp, response: Box<Message>) -> Self {
        let outcome = Outcome::of(&response);
        Self { response: Some(response), ..Self::new(time, outcome) }
    }
}

impl Outcome {
    pub fn of(response: &Message) -> Self {
        match response.kind {
            Kind::Error => Self::Error,
            _ if response.failure.is_some() => Self::ToolError,
            _ => Self::Ok,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::ToolError => "tool_error",
            Self::Error => "error",
            Self::Cancelled => "cancelled",
            Self::InputRequired => "input_required",
            Self::Task => "task",
            Self::Unanswered => "unanswered",
            Self::Unobserved => "unobserved",
        }
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::ToolError | Self::Error | Self::Cancelled | Self::Unanswered)
    }
}

impl Party {
    pub fn name(self) -> &'static str {
        match self {
            Self::Client => "client",
            Self::Server => "server",
            Self::Proxy => "proxy",
        }
    }
}

impl From<Side> for Party {
    fn from(side: Side) -> Self {
        match side {
            Side::Client => Self::Client,
            Side::Server => Self::Server,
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

    pub fn is_tool_call(&self) -> bool {
        self.shape == Shape::Request && self.request().method() == "tools/call"
    }

    pub fn end(&self) -> Timestamp {
        self.ending.time.max(self.opening.time)
    }

    pub fn seconds(&self) -> f64 {
        self.ending.seconds_since(self.opening.time)
    }
}

impl ServerFailure {
    pub fn describe(&self) -> String {
        let is_early = self.before_handshake && self.exit.error.is_none();
        let when = if is_early { " before it answered anything" } else { "" };
        format!("the server {}{when}", self.exit.describe())
    }

    /// A server that never answered was failing from the start.
    pub fn began(&self, header: &Header) -> Timestamp {
        if self.before_handshake { header.began } else { self.time }
    }
}

impl Exit {
    /// "exited with code 3", to follow "the server".
    pub fn describe(&self) -> String {
        match (&self.error, self.signal, self.code) {
            (Some(error), ..) => format!("could not start: {error}"),
            (_, Some(signal), _) => format!("was ended by signal {signal}"),
            (.., Some(code)) => format!("exited with code {code}"),
            _ => "was no longer watched".into(),
        }
    }
}
