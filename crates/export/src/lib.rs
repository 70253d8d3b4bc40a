//! Turns events into OpenTelemetry spans, metrics and logs, and gets a collector to acknowledge them.
//!
//! This crate is an internal part of the `toolspan` binary. It offers no API to other programs, and
//! any release may change any item in it.

pub mod delivery;
pub mod health;
pub mod metrics;
pub mod names;
pub mod otlp;
pub mod spans;
