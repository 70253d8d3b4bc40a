//! How a call ended, and why.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::record::message::{Failure, Message, Side};
use crate::time::known_seconds;
use crate::wire::jsonrpc::MessageKind;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ending {
    pub time: Timestamp,
    pub outcome: Outcome,
    pub response: Option<Box<Message>>,
    /// The result, if content is captured.
    pub content: Option<String>,
    /// Why the call ended, when no response explains it.
    pub cause: Option<Cause>,
    /// When the result arrived, if the call had been cancelled before that.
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
    /// No response came before the peer left or the recording ended.
    Unanswered,
    /// A response may have come, but toolspan could not see it.
    Unobserved,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cause {
    pub text: String,
    /// A low-cardinality name for `error.type`, when the outcome's name says too little.
    pub name: Option<String>,
    pub by: Option<Party>,
    pub status: Option<u16>,
}

/// Who caused an ending.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Party {
    Client,
    Server,
    Proxy,
}

impl Ending {
    pub fn new(time: Timestamp, outcome: Outcome) -> Self {
        Self { time, outcome, response: None, content: None, cause: None, late_result: None }
    }

    pub fn answered(time: Timestamp, response: Box<Message>) -> Self {
        let outcome = Outcome::of(&response);
        Self { response: Some(response), ..Self::new(time, outcome) }
    }

    pub fn because(
        time: Timestamp,
        outcome: Outcome,
        text: impl Into<String>,
        by: Option<Party>,
    ) -> Self {
        let cause = Cause { text: text.into(), by, ..Cause::default() };
        Self { cause: Some(cause), ..Self::new(time, outcome) }
    }

    pub fn unanswered(time: Timestamp, text: impl Into<String>, by: Party) -> Self {
        Self::because(time, Outcome::Unanswered, text, Some(by))
    }

    pub fn unobserved(time: Timestamp, text: impl Into<String>) -> Self {
        Self::because(time, Outcome::Unobserved, text, None)
    }

    /// The time from `start` to this ending. It is unknown if the clock was set back past `start`.
    pub fn seconds_since(&self, start: Timestamp) -> Option<f64> {
        known_seconds(start, self.time)
    }

    /// Whether the request may have reached the server, but no response came back.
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

    /// The response's error text, or else the text of the cause.
    pub fn reason(&self) -> Option<&str> {
        let stated = self.failure().and_then(|failure| failure.text.as_deref());
        stated.or_else(|| Some(&self.cause.as_ref()?.text))
    }

    pub fn http_status(&self) -> Option<u16> {
        let of_response =
            self.response.as_ref().and_then(|response| response.http.as_ref()?.status);
        of_response.or_else(|| self.cause.as_ref()?.status)
    }
}

impl Outcome {
    pub fn of(response: &Message) -> Self {
        match response.kind {
            MessageKind::Error => Self::Error,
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
    pub fn of(side: Side) -> Option<Self> {
        match side {
            Side::Client => Some(Self::Client),
            Side::Server => Some(Self::Server),
            Side::Unknown => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Client => "client",
            Self::Server => "server",
            Self::Proxy => "proxy",
        }
    }
}
