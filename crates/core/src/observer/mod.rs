//! The observer: a state machine that turns observations of traffic into records and events.
//!
//! ```text
//! Observation -> stdio, http -> recorder -> journal -> Record
//!                                              \-> analysis -> Event
//! ```
//!
//! `stdio` and `http` cut streams into frames, and `api_calls` counts a server's own traffic. The `recorder` takes the facts from each frame and masks
//! its body. The `journal` numbers the results, hands them out as records, and analyses them.
//! [`Observer`] describes how to drive it.

mod api_calls;
mod budget;
mod describe;
mod http;
mod journal;
mod machine;
mod notice;
mod recorder;
mod schemas;
mod stdio;
#[cfg(test)]
mod tests;
mod unread;

pub use self::journal::{Need, Output};
pub use self::machine::{Config, Observer};
pub use self::notice::{NO_API_CALLS, Notice};
