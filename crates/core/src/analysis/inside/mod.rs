//! The part of the analysis that looks inside MCP calls, at what the server does while it works on them.
//!
//! Nothing on the wire ties an API request or a log line to a call. So each belongs to the calls that were in
//! flight, the `callers`. `api_calls` makes spans, and notes in each caller's `ledger` how long it waited.
//! `logs` gathers each call's entries, and `late_logs` holds an ended call back for the last of them.

mod api_calls;
mod callers;
mod late_logs;
mod ledger;
mod logs;
mod models;
mod open_call;

pub use self::api_calls::ApiCalls;
pub use self::callers::{InFlight, MAX_CALLERS};
pub use self::late_logs::AwaitingLogs;
pub use self::logs::Logs;
