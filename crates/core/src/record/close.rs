//! The ways in which an HTTP exchange can end.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CloseReason {
    Complete,
    ClientLeft,
    /// The upstream's connection broke.
    Broken,
    /// No connection could be made, so toolspan answered 502.
    Unreachable,
    /// toolspan was stopping, and ended the exchange itself.
    Drained,
    /// A connection goes on, but its requests are read and recorded one by one.
    Opened,
    #[serde(other)]
    Unknown,
}
