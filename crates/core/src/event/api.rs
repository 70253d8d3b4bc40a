//! The events of a wrapped server's own API calls, and what they add up to for one MCP call.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ending::Ending;
use super::position::SpanPosition;
use crate::ids::SpanId;
use crate::record::api::ApiStart;

/// The methods that OpenTelemetry's conventions name. Any other counts as `_OTHER`.
const KNOWN_METHODS: [&str; 10] =
    ["CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT", "QUERY", "TRACE"];

/// One request, or one MCP call's use of a connection that could not be read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApiCall {
    pub target: ApiStart,
    /// The request's path, if content is captured.
    pub path: Option<String>,
    pub activity: Activity,
    pub ending: Ending,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Activity {
    pub began: Timestamp,
    pub position: SpanPosition,
    pub callers: Callers,
    /// Whether the connection was made earlier, for another call or for none.
    pub is_reused: bool,
    /// The bytes from the server to its API.
    pub sent: u64,
    pub received: u64,
    pub status: Option<u16>,
}

/// The MCP calls that were in flight when a server began an API call.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Callers {
    pub spans: Vec<SpanId>,
    /// Their tool, if they are all calls to the same one.
    pub tool: Option<String>,
}

/// How an MCP call's time divides between its server and that server's APIs. The parts add up to the whole.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TimeSplit {
    pub own: f64,
    /// The seconds spent waiting for each host. Hosts that were awaited at once share that time equally.
    pub apis: BTreeMap<String, f64>,
    /// The seconds in which the server may have waited for an API, on this call's behalf or on another's.
    pub unclear: f64,
}

/// An API's answer that refused a credential or asked to slow down, and that no later request mended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApiRefusal {
    pub time: Timestamp,
    pub host: String,
    pub status: u16,
    pub is_rate_limit: bool,
    /// Whether it may have been for another call.
    pub is_shared: bool,
}

impl ApiCall {
    /// The request's method, or `None` for a connection.
    pub fn method(&self) -> Option<&str> {
        Some(&self.target.request.as_ref()?.method)
    }

    pub fn known_method(&self) -> Option<&'static str> {
        KNOWN_METHODS.into_iter().find(|known| Some(*known) == self.method())
    }

    /// The first word of the span's name.
    pub fn verb(&self) -> &'static str {
        match self.method() {
            Some(_) => self.known_method().unwrap_or("HTTP"),
            None => "connection",
        }
    }
}

impl Callers {
    pub fn are_several(&self) -> bool {
        self.spans.len() > 1
    }
}

impl TimeSplit {
    pub fn api_seconds(&self) -> f64 {
        self.apis.values().fold(0.0, |sum, seconds| sum + seconds)
    }
}
