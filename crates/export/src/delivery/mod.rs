//! Gets every span to the collector at least once.
//!
//! Each recording stores its acknowledged position: the offset up to which the collector has answered
//! for its spans. Spans are normally sent from memory. Those that do not fit there, or that are still
//! unsent at exit, are read back from the recording by this process or by a later one.

mod backlog;
mod handle;
mod leftovers;
mod live;
mod logs;
mod metrics;
mod outbox;
mod retrying;
mod segments;
mod settings;
mod sweeper;
#[cfg(test)]
mod tests;

pub use self::handle::{Delivery, Receipt};
pub use self::leftovers::finished_with_unsent_spans;
pub use self::retrying::{RetryPolicy, RetryingExporter, SpanCounts};
pub use self::settings::DeliverySettings;
pub use self::sweeper::Sweeper;
pub use crate::otlp::batch::encode;
