//! Reads and edits hosts' MCP configs.
//!
//! These are people's own files, so none is ever written out from a tree. The parsers say where
//! each value lies, and an edit replaces those bytes alone.

pub mod document;
pub mod file;
pub mod locations;
pub mod plan;
pub mod remote;
pub mod servers;
#[cfg(test)]
mod tests;
pub mod wrapping;
