//! Turns records into events.
//!
//! The analysis sees only records, and its time is the time that they state. So a recording that is
//! read later gives the same events as the live traffic did.
//!
//! [`Analyzer`] analyses one recording, and [`Replay`] several whose records are mixed. Inside,
//! `dispatch` hands each record to the part that owns the state for it: `mcp`, `agents` or `server`.
//! `mcp` has `inside` follow what a server does during its calls.

mod agents;
mod analyzer;
mod captured;
mod context;
mod dispatch;
mod exchange_end;
mod expiring;
mod inside;
mod mcp;
mod oauth;
mod refusal;
mod replay;
mod server;
mod storable;
#[cfg(test)]
mod tests;

pub use self::analyzer::{Analyzer, last_call_of};
pub use self::expiring::MAX_ENTRIES;
pub use self::replay::{DisplayOptions, Replay, Replayed};
