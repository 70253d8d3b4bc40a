//! Reads and edits hosts' MCP configs.
//!
//! Users edit these files by hand, so a file is never regenerated from its parsed tree. The parsers
//! give each value's byte range, and an edit replaces only those bytes.

pub mod agent;
pub mod document;
pub mod file;
pub mod locations;
pub mod plan;
pub mod remote;
pub mod servers;
#[cfg(test)]
mod tests;
pub mod transient;
pub mod wrapping;
