//! The state of MCP traffic.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::{VecSkipError, serde_as, skip_serializing_none};

use super::spans::{Ending, Finding, SpanPosition};
use crate::ids::{Digest, ExchangeId};
use crate::record::message::{ListedTool, Message, Peer, Progress};
use crate::wire::traceparent::TraceContext;

#[derive(Serialize, Deserialize)]
pub struct Challenges {
    /// The latest exchanges in which the server asked for a bearer token.
    pub exchanges: VecDeque<ExchangeId>,
    /// The evidence of a refusal that is reported at this time, unless a sign-in succeeds.
    pub held: Option<(Timestamp, String)>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct OpenRequest {
    pub seq: u64,
    pub opening: Opening,
    pub first_round: Option<TraceContext>,
    /// The ending that the request gets at this time, if no response has come by then.
    pub fallback: Option<(Timestamp, Box<Ending>)>,
    /// A cancellation with no session that may be meant for this request.
    pub cancellation: Option<Box<Ending>>,
}

#[serde_as]
#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct Opening {
    pub time: Timestamp,
    #[serde(rename = "place")]
    pub position: SpanPosition,
    pub request: Box<Message>,
    pub content: Option<String>,
    pub progress: Vec<(Timestamp, Progress)>,
    pub progress_dropped: u32,
    pub earlier_rounds: u32,
    /// Whether another request in flight had the same id.
    pub ambiguous: bool,
    /// Whether the same tool was called with the same arguments while this call was open.
    #[serde(default)]
    pub repeated: bool,
    #[serde_as(as = "VecSkipError<_>")]
    #[serde(default)]
    pub findings: Vec<Finding>,
    pub recipient: Option<Box<Peer>>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct Session {
    pub began: Timestamp,
    pub last_active: Timestamp,
    #[serde(rename = "place")]
    pub position: Option<Box<SpanPosition>>,
    pub handshake: Arc<Handshake>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct Handshake {
    pub protocol: Option<String>,
    pub client: Option<Box<Peer>>,
    pub server: Option<Box<Peer>>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct Task {
    pub opening: Opening,
    pub inputs: Inputs,
    pub finished: bool,
    /// The keys of the inputs that the client has answered.
    #[serde(default)]
    pub answered: Vec<Digest>,
    /// The ending that the task gets, unless a later message tells more.
    pub fallback: Option<Box<Ending>>,
}

#[derive(Serialize, Deserialize)]
pub struct Round {
    pub first: TraceContext,
    pub rounds: u32,
    pub inputs: Inputs,
}

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Inputs {
    pub open: Vec<(Digest, Opening)>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCatalog {
    pub tools: BTreeMap<String, ListedTool>,
    pub earlier: BTreeMap<String, ListedTool>,
    pub withdrawn: BTreeSet<String>,
    pub pages: Option<BTreeSet<String>>,
    pub is_complete: bool,
    pub capabilities: Option<Vec<String>>,
}
