//! The MCP client of `call`, `replay` and `snapshot`. It only ever talks to a wrapper or a sidecar in
//! this process, so its traffic is traced like any other.
//!
//! `rmcp` negotiates the revision and runs the protocol. The transports are ours, for two reasons.
//! Its types drop the fields that they do not know, and an author needs the result as it was sent.
//! And it has no transport for the HTTP+SSE of MCP 2024-11-05.

mod answer;
pub mod arguments;
mod channel;
mod fault;
mod http;
mod inbox;
mod session;
pub mod weight;

pub use self::answer::Answer;
pub use self::fault::Fault;
pub use self::session::{Link, Options, Session};
