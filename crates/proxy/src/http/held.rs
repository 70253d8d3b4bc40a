//! The budget for request bodies that are held in memory so that a filter can see them whole.
//!
//! It is one budget for the whole process, however many connections and upstreams there are.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;

use crate::filter::MAX_FILTERED_BYTES;

/// The most bytes that all held bodies take together.
const MAX_HELD_BYTES: usize = 2 * MAX_FILTERED_BYTES;

static FREE_BYTES: AtomicUsize = AtomicUsize::new(MAX_HELD_BYTES);

/// A part of the budget, which is returned when this is dropped.
pub struct Reservation {
    bytes: usize,
}

struct HeldBody {
    body: Bytes,
    _reservation: Reservation,
}

impl Reservation {
    /// A body may take only half of what is free, so that stalled uploads leave room for ordinary requests.
    pub fn new(bytes: usize) -> Option<Self> {
        let take = |free: usize| (bytes <= free / 2).then(|| free - bytes);
        FREE_BYTES.fetch_update(Relaxed, Relaxed, take).ok().map(|_| Self { bytes })
    }

    /// Keeps the reservation until `body` has been sent, because an upstream may be slow to read it.
    pub fn keep_for(self, body: Bytes) -> Bytes {
        Bytes::from_owner(HeldBody { body, _reservation: self })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        FREE_BYTES.fetch_add(self.bytes, Relaxed);
    }
}

impl AsRef<[u8]> for HeldBody {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}
