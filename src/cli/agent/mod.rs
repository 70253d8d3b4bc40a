//! `toolspan agent -- HOST` starts a host with its model calls and remote MCP servers traced, and prints a
//! summary when the host exits.

mod base_urls;
mod command;
mod epilogue;
mod model_hosts;
mod proxy;
mod survivors;
mod via;
mod wrappers;

pub use self::command::{Args, run};
