//! A transparent tracing proxy for the Model Context Protocol.
//!
//! The product is the `toolspan` binary; this library has no API but [`main`].
//!
//! ```text
//! host <-> forward <-> server
//!             | copy, never waits
//!             v
//!           queue -> wire -> facts -> redact -> record -> analysis -> event -> otel -> delivery
//!                    \________ observer ________/ |  ^                  \-> report, tail, ui
//!                                                 v  | replay
//!                                               recording
//! ```

mod analysis;
mod call;
mod cli;
mod delivery;
mod demo;
mod digest;
mod facts;
mod feed;
mod files;
mod forward;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod health;
mod hosts;
mod join;
mod net;
mod notice;
mod observer;
mod otel;
mod prices;
mod propagate;
mod queue;
mod recording;
mod redact;
mod replay;
mod report;
mod sidecar;
mod tail;
mod taps;
mod text;
mod time;
mod tokens;
mod ui;
mod url;
mod wire;

pub use cli::main;
