//! Adds up agent sessions, and says where their money and their time went.
//!
//! A session's model calls are in the agent's recording, and its MCP calls in those of its servers. Recordings
//! are read in any order. So `tally` and `servers` only collect, and the two sides meet when a row is made.

mod all;
mod histories;
mod results;
mod row;
mod savings;
mod servers;
mod tally;
mod time;

pub use self::all::Sessions;
pub use self::results::Delivered;
pub use self::row::{MissRow, SAVINGS_SHOWN, SessionRow};
