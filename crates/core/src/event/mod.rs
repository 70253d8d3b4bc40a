//! Events: what the analysis concludes from records.
//!
//! Spans, metrics, the report, `tail` and the page are all made from events.

pub mod agent;
pub mod api;
pub mod context;
mod ending;
mod finding;
mod kinds;
pub mod log;
mod mcp;
mod oauth;
pub mod position;

pub use self::ending::{Cause, Ending, Outcome, Party};
pub use self::finding::{Finding, FindingKind, Problem, UnattachedFindings};
pub use self::kinds::Event;
pub use self::mcp::{
    Handshake, Inside, Listing, Opening, Operation, OperationKind, ServerFailure, SessionSummary,
};
pub use self::oauth::OAuthStep;
