//! The record itself, and the kinds of state that it can hold.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_with::{VecSkipError, serde_as};

use super::agents::{Delegation, FinishedCall, ModelOpening, OpenRun};
use super::inside::{CallLogs, Ledger, OpenApiCall, Operation};
use super::mcp::{Challenges, OpenRequest, Round, Session, Task, ToolCatalog};
use super::spans::Finding;
use crate::ids::{Digest, ModelCallId, SpanId};
use crate::record::previous::UnconfirmedCall;

/// The state stays as text until it is needed, so a kind that this version does not know is no error.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Carry {
    state: Box<RawValue>,
}

impl Carry {
    pub fn new(state: &State) -> Self {
        let state = serde_json::value::to_raw_value(state).expect("its map keys are valid in JSON");
        Self { state }
    }

    /// `None` if the state is of a kind that this version does not know.
    pub fn state(&self) -> Option<State> {
        serde_json::from_str(self.state.get()).ok()
    }
}

/// One piece of state. A variant with a `Timestamp` is an entry of a table, and holds its key, its
/// deadline and any value.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    History(ProcessState),
    Call(Box<OpenRequest>),
    Session(Option<Arc<str>>, Timestamp, Session),
    Task((Option<Arc<str>>, Digest), Timestamp, Box<Task>),
    Round((Digest, u64), Timestamp, Round),
    Abandoned(Digest, Timestamp),
    #[serde(rename = "offers")]
    ToolCatalog(ToolCatalog),
    #[serde(rename = "doubt")]
    UnconfirmedCall(UnconfirmedCall),
    Challenges(Challenges),
    AgentRun(u64, Timestamp, Box<OpenRun>),
    #[serde(rename = "turn")]
    FinishedCall(ModelCallId, Timestamp, Box<FinishedCall>),
    Delegation(Delegation),
    /// A result that is in a thread's history.
    Read(Digest, Timestamp),
    /// The latest agent session, and when it was last active.
    AgentSession(String, Timestamp),
    ApiCall(Box<OpenApiCall>),
    ServersModelCall(Box<ModelOpening>),
    ApiLedger(SpanId, Ledger),
    Logs(SpanId, CallLogs),
    /// A call that has ended, and waits until this time for late lines of stderr.
    Ended(Timestamp, Box<Operation>),
}

/// What is known of the recording as a whole.
#[serde_as]
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessState {
    /// Whether the server has answered any request.
    pub answered: bool,
    pub had_gap: bool,
    /// When the client sent its first request, if the server has answered none.
    pub start_up_began: Option<Timestamp>,
    pub stderr: String,
    #[serde_as(as = "VecSkipError<_>")]
    pub findings: Vec<Finding>,
}
