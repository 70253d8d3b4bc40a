//! Runs the core's observer on a thread of its own, and connects it to files and exporters.
//!
//! Nothing here can reach the traffic. The thread may fall behind, fail or panic, and the forwarders
//! go on.

mod driver;
mod event_sinks;
mod lineage;
mod record_sinks;
mod settings;
mod siblings;
mod thread;

pub use self::settings::Settings;
pub use self::thread::{ObserverThread, Stopped};

#[cfg(test)]
mod tests;
