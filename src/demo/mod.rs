//! What `toolspan demo` traces: a small agent, its scripted model, and an MCP server with an API behind it.

pub mod agent;
mod client;
mod local;
pub mod model;
pub mod server;
mod tracker;
mod tracker_client;
