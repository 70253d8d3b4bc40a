//! The `carry` record: one piece of the analysis's state, written at the head of a segment.
//!
//! With these records a segment can be read without the segments before it.
//!
//! The types here mirror those of the analysis, so that the analysis can change while the format
//! stays fixed. A new field needs a default, because older recordings lack it.

mod agents;
mod inside;
mod mcp;
mod spans;
mod state;

pub use self::agents::*;
pub use self::inside::*;
pub use self::mcp::*;
pub use self::spans::*;
pub use self::state::*;
