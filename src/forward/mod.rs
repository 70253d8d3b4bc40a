//! Moves bytes, and knows nothing of JSON-RPC. A forwarder's one extra job is to queue a copy.

pub mod child;
pub mod http;
mod pump;
pub mod stdio;
pub mod whole_lines;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// The largest message that is held back for a filter. Larger ones pass unchanged.
const MAX_FILTERED_BYTES: usize = crate::wire::frame::MAX_FRAME_BYTES;

/// Where a filtered message was sent, over HTTP.
#[derive(Clone, Copy, Default)]
pub struct Route<'a> {
    pub exchange: Option<u64>,
    /// Whether it is to another path than the upstream URL's.
    pub is_elsewhere: bool,
    pub headers: Option<&'a ::http::HeaderMap>,
}

type Rewrite = dyn Fn(&[u8], Route) -> Option<Vec<u8>> + Send + Sync;

/// An opt-in change to the client's messages.
#[derive(Clone)]
pub struct Filter(pub Arc<Rewrite>);

impl Filter {
    /// `None` leaves the message as it is, which is also what a fault in the filter does.
    fn apply(&self, message: &[u8], route: Route) -> Option<Vec<u8>> {
        catch_unwind(AssertUnwindSafe(|| self.0(message, route))).ok()?
    }
}
