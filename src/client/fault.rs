//! The ways in which a server can fail its client.

use std::time::Duration;

use http::StatusCode;
use humantime::format_duration;

/// The texts in a fault have already been made safe to print.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("the server did not answer {0} within {limit}; see --timeout", limit = format_duration(*.1))]
    Timeout(String, Duration),
    #[error("the server did not answer the handshake within {}; see --timeout, or try --protocol 2025-11-25", format_duration(*.0))]
    HandshakeTimeout(Duration),
    #[error("the server closed the connection before it answered {0}")]
    Closed(String),
    #[error("the server {how} before it answered {what}")]
    Exited { how: String, what: String },
    /// The sidecar could not reach the server, or lost it.
    #[error("{0}")]
    Unreachable(String),
    #[error(
        "the server asked for input ({0}), which toolspan cannot give; use a host for this call"
    )]
    AskedForInput(String),
    #[error("the server's URL answered HTTP {0}{1}")]
    Status(StatusCode, String),
    #[error("the server could not be started")]
    NotStarted,
    #[error("interrupted")]
    Interrupted,
    #[error("{0}")]
    Other(String),
}
