//! The state of what a server does inside its calls: its API calls and its logs.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::mcp::{Handshake, Opening};
use super::spans::{Callers, Ending, SpanPosition};
use crate::record::api::ApiStart;

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct OpenApiCall {
    pub seq: u64,
    pub target: ApiStart,
    pub path: Option<String>,
    pub current: Option<OpenActivity>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct OpenActivity {
    pub activity: Activity,
    pub last_byte: Timestamp,
    pub awaits_answer: bool,
    pub hung_up: Option<Timestamp>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct Activity {
    pub began: Timestamp,
    pub position: SpanPosition,
    pub callers: Callers,
    pub is_reused: bool,
    pub sent: u64,
    pub received: u64,
    pub status: Option<u16>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct Ledger {
    pub waits: Vec<Wait>,
    pub refusal: Option<ApiRefusal>,
    pub model_cost: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Wait {
    pub host: String,
    pub began: Timestamp,
    pub ended: Timestamp,
    pub certainty: Certainty,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Certainty {
    Certain,
    IfFailed,
    #[serde(other)]
    Shared,
}

#[derive(Serialize, Deserialize)]
pub struct ApiRefusal {
    pub time: Timestamp,
    pub host: String,
    pub status: u16,
    pub is_rate_limit: bool,
    pub is_shared: bool,
}

#[derive(Serialize, Deserialize)]
pub struct CallLogs {
    pub entries: Vec<Log>,
    pub dropped: u64,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct Log {
    pub time: Timestamp,
    pub level: Option<String>,
    pub text: String,
    pub is_shared: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Operation {
    pub kind: OperationKind,
    pub opening: Opening,
    pub ending: Ending,
    pub handshake: Arc<Handshake>,
    pub inside: Inside,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OperationKind {
    Notification,
    Input,
    Task,
    #[serde(other)]
    Request,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct Inside {
    pub time: Option<TimeSplit>,
    pub refusal: Option<ApiRefusal>,
    pub model_cost: Option<f64>,
    pub logs: CallLogs,
    pub start_up_began: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
pub struct TimeSplit {
    pub own: f64,
    pub apis: BTreeMap<String, f64>,
    pub unclear: f64,
}
