//! The parts that every kind of open span has.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::{DefaultOnError, serde_as, skip_serializing_none};

use crate::ids::SpanId;
use crate::record::layout::MissCause;
use crate::record::message::Message;
use crate::wire::traceparent::TraceContext;

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct Ending {
    pub time: Timestamp,
    pub outcome: Outcome,
    pub response: Option<Box<Message>>,
    pub content: Option<String>,
    pub cause: Option<Cause>,
    pub late_result: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ok,
    ToolError,
    Error,
    Cancelled,
    InputRequired,
    Task,
    Unanswered,
    #[serde(other)]
    Unobserved,
}

#[serde_as]
#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct Cause {
    pub text: String,
    pub name: Option<String>,
    #[serde_as(as = "DefaultOnError")]
    #[serde(default)]
    pub by: Option<Party>,
    pub status: Option<u16>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Party {
    Client,
    Server,
    Proxy,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct SpanPosition {
    pub own: TraceContext,
    pub parent: Option<SpanId>,
    pub parent_is_remote: bool,
    pub links: Vec<TraceContext>,
    #[serde(default)]
    pub seq: u64,
}

/// A reader leaves out a finding whose problem it does not know, and keeps the rest of the record.
#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct Finding {
    pub time: Timestamp,
    pub problem: Problem,
    pub evidence: String,
    pub tool: Option<String>,
    pub span: Option<SpanId>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Problem {
    CouldNotStart,
    Died,
    Crashed,
    Unreachable,
    SecretInResult,
    RepeatedWrite,
    Refused,
    ResourceMismatch,
    SignInFailed,
    RefreshFailed,
    BadCredential,
    ApiRefused,
    RateLimited,
    ProbablyRateLimited,
    NotAllowed,
    Unanswered,
    InvalidArguments,
    InvalidResult,
    #[serde(rename = "slow_start")]
    LeftWhileStarting,
    #[serde(rename = "started_slowly")]
    SlowStart,
    CacheMiss {
        cause: MissCause,
        tokens: u64,
    },
    RepeatedRead {
        tokens: u64,
    },
    ToolChanged,
    LargeResult {
        tokens: u64,
    },
    StrayOutput,
    NotJsonRpc,
    ReusedId,
    ResponseToNothing,
    UnlistedTool,
    UndeclaredCapability,
    Gap {
        bytes: u64,
        #[serde(default)]
        calls: u64,
    },
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct Callers {
    pub spans: Vec<SpanId>,
    pub tool: Option<String>,
}
