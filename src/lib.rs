//! A transparent tracing proxy for the Model Context Protocol.
//!
//! The product is the `toolspan` binary; this library has no API but [`main`].
//! `docs/architecture.md` explains the crates and folders.

mod calls;
mod cli;
mod client;
mod compare;
mod demo;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod hosts;
mod report;
mod run;
mod snapshot;
mod tail;
mod ui;

pub use cli::main;
