//! Bytes to messages. Pure: no I/O, clock or randomness.

pub mod body;
pub mod encoding;
pub mod frame;
pub mod headers;
pub mod items;
pub mod json;
pub mod jsonrpc;
pub mod lines;
pub mod model;
pub mod salvage;
pub mod skim;
pub mod splice;
pub mod sse;
pub mod traceparent;
