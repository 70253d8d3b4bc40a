//! Turns the bytes of traffic into records, and records into events and findings.
//!
//! Nothing here uses files, sockets, threads, a clock or randomness; `clippy.toml` enforces that.
//! So the same input always gives the same output, whether it is live or read from a recording.
//!
//! This crate is an internal part of the `toolspan` binary. It offers no API to other programs, and
//! any release may change any item in it.

pub mod analysis;
pub mod event;
pub mod facts;
pub mod ids;
pub mod join;
pub mod observation;
pub mod observer;
pub mod prices;
pub mod record;
pub mod redact;
pub mod schema;
mod stack_trace;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
pub mod text;
pub mod time;
pub mod tokens;
pub mod url;
pub mod wire;
