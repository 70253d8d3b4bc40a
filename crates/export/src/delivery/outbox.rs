//! Holds the spans that wait in memory for export.
//!
//! A full outbox evicts its oldest spans. It remembers which ones, so that they can be read back from the
//! recording, and it gives out no newer span until the caller has taken them all.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::sync::Notify;
use toolspan_core::record::EventOffset;

use super::segments::Segments;
use crate::otlp::batch::EncodedSpan;

const MAX_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Outbox {
    waiting: Mutex<Waiting>,
    /// The outbox notifies this whenever spans are added.
    pub filled: Notify,
    pub segments: Segments,
}

#[derive(Default)]
struct Waiting {
    spans: VecDeque<EncodedSpan>,
    bytes: usize,
    evicted: Option<UnsentRange>,
    /// How many spans have left the front of `spans`.
    popped: u64,
}

/// Consecutive spans that are unsent and no longer in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UnsentRange {
    /// The offset of the last of these spans, or of the end of their segment.
    pub through: EventOffset,
    pub count: u64,
}

impl Outbox {
    pub fn put(&self, spans: Vec<EncodedSpan>) {
        if spans.is_empty() {
            return;
        }
        let mut waiting = self.waiting.lock();
        waiting.bytes += spans.iter().map(weight).sum::<usize>();
        waiting.spans.extend(spans);
        while waiting.bytes > MAX_BYTES
            && let Some(EncodedSpan { offset: through, .. }) = waiting.pop()
        {
            waiting.evicted =
                Some(UnsentRange { through, count: waiting.evicted.unwrap_or_default().count + 1 });
        }
        drop(waiting);
        self.filled.notify_one();
    }

    /// The number of waiting spans, including the evicted ones.
    pub fn len(&self) -> usize {
        let waiting = self.waiting.lock();
        waiting.spans.len() + waiting.evicted.map_or(0, |evicted| evicted.count as usize)
    }

    /// Gives the evicted spans of one segment at a time. If retention has deleted it, they are then counted
    /// before any later span is sent.
    pub fn take_evicted(&self) -> Option<UnsentRange> {
        let mut waiting = self.waiting.lock();
        let evicted = waiting.evicted.take()?;
        match self.segments.rest_of_segment(waiting.popped - evicted.count) {
            Some((through, count)) if count < evicted.count => {
                waiting.evicted = Some(UnsentRange { count: evicted.count - count, ..evicted });
                Some(UnsentRange { through, count })
            }
            _ => Some(evicted),
        }
    }

    /// Gives the oldest span. If spans were evicted, it gives `None` until [`Self::take_evicted`] has given them.
    pub fn next(&self) -> Option<EncodedSpan> {
        let mut waiting = self.waiting.lock();
        if waiting.evicted.is_some() { None } else { waiting.pop() }
    }
}

impl Waiting {
    fn pop(&mut self) -> Option<EncodedSpan> {
        let span = self.spans.pop_front()?;
        self.bytes -= weight(&span);
        self.popped += 1;
        Some(span)
    }
}

fn weight(span: &EncodedSpan) -> usize {
    size_of::<EncodedSpan>() + span.bytes.len()
}
