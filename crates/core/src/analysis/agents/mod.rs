//! The part of the analysis that follows model traffic, and groups it into agent runs.
//!
//! `steps` handles the three kinds of record: a request, a tool use and a response. `grouping` finds
//! the run that a request belongs to, and `sessions` and `delegations` find what that run is part of.
//! `accounting` explains each call's input by comparing it with the last call of its `thread`.

mod accounting;
mod attribution;
mod cache;
mod delegations;
mod grouping;
mod indexed;
mod open_run;
mod rates;
mod reads;
mod run_term;
mod sessions;
mod state;
mod steps;
mod thread;

pub use self::state::Agents;
