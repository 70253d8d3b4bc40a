//! The part of the analysis that follows MCP traffic.
//!
//! `messages` pairs responses with requests, `notifications` finds what each notification is about,
//! `probes` excuses a client's search for a revision, and `interruptions` ends the calls that get no
//! response. All work on the tables that `state` holds. Whatever ends goes through
//! `operations`, which checks it for findings and emits it.

mod abandoned;
mod checks;
mod in_flight;
mod inputs;
mod interruptions;
mod messages;
mod notifications;
mod operations;
mod probes;
mod progress;
mod requests;
mod rounds;
mod sessions;
mod start_up;
mod state;
mod tasks;

pub use self::state::Mcp;
