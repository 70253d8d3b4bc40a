//! A wrapped server's own API calls. Each is a request, or a connection whose requests could not be read.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::close::CloseReason;
use super::defaults::is_default;
use crate::ids::ExchangeId;

/// A request's path is content, so it is the record's body.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApiStart {
    pub exchange: ExchangeId,
    pub host: String,
    pub port: u16,
    /// This is absent for a connection.
    pub request: Option<ApiRequest>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ApiRequest {
    pub method: String,
    pub https: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub http2: bool,
}

/// What has happened on an API call since its last record.
///
/// On a connection, no MCP message comes between `first_byte` and `last_byte`. So the same calls were in
/// flight for all of those bytes.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ApiProgress {
    pub exchange: ExchangeId,
    pub first_byte: Option<Timestamp>,
    pub last_byte: Option<Timestamp>,
    /// The bytes from the server to its API.
    pub sent: u64,
    pub received: u64,
    /// Whether the server has sent what looks like a request, and nothing has come back since.
    #[serde(skip_serializing_if = "is_default")]
    pub awaits_answer: bool,
    /// Whether the server closed its side of the connection.
    #[serde(skip_serializing_if = "is_default")]
    pub hung_up: bool,
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "is_default")]
    pub rate_limited: bool,
    /// This is set in a call's last record.
    pub end: Option<CloseReason>,
    pub detail: Option<String>,
}

/// The most bytes that a closing alert of TLS, or a ping of HTTP/2, takes on the wire.
pub const MAX_HOUSEKEEPING_BYTES: u64 = 100;
