//! The queue that takes copies of the traffic from the forwarders to the observer.
//!
//! Sending never waits for the observer. When the queue is full, copies are dropped, and a count of the
//! lost bytes and calls is queued instead. Large chunks are dropped first, then new calls, and last the
//! small pieces that complete a call.

mod batch;
mod channel;
mod copy;
#[cfg(test)]
mod tests;

pub use self::batch::Batch;
pub use self::channel::{MAX_QUEUED_BYTES, QueueReceiver, QueueSender, channel};
pub use self::copy::StreamCopy;
