//! The commands for a server's author: `call`, `replay`, `snapshot` and `diff`.

pub mod call;
pub mod diff;
mod recorded;
pub mod replay;
mod server;
pub mod snapshot;
