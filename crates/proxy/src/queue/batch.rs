//! One piece of the queue. A long queue is many batches, so its memory is freed as it is read.

use std::time::SystemTime;

use toolspan_core::observation::Observation;
use toolspan_core::wire::heads::RequestHead;

/// A batch is full at any of these: its items, its shared chunks, or all of its memory.
const MAX_ITEMS: usize = 2048;
const MAX_SHARED_BYTES: usize = 256 << 10;
const MAX_BYTES: usize = 1 << 20;

/// About what one of toolspan's own spans takes, with its attributes.
const OWN_SPAN_BYTES: usize = 1 << 10;

/// An item has its time, its observation, and the number of its bytes in `small_chunks`.
type Item = (SystemTime, Observation<'static>, usize);

#[derive(Default)]
pub struct Batch {
    items: Vec<Item>,
    /// Small chunks share this buffer. If the forwarder allocated each one and the observer freed it,
    /// all of the forwarder's allocations would miss the processor's cache.
    small_chunks: Vec<u8>,
    /// The memory that the items take.
    bytes: usize,
    is_full: bool,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Whether more was queued than this batch could take.
    pub fn is_full(&self) -> bool {
        self.is_full
    }

    pub fn drain(&mut self) -> impl Iterator<Item = (SystemTime, Observation<'_>)> {
        let mut chunks = &self.small_chunks[..];
        self.items.drain(..).map(move |(time, observation, length)| {
            match (observation, chunks.split_off(..length)) {
                (Observation::Bytes(stream, _), Some(chunk @ [_, ..])) => {
                    (time, Observation::Bytes(stream, chunk.into()))
                }
                (observation, _) => (time, observation),
            }
        })
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn has_room_for(&self, small_chunk: &[u8]) -> bool {
        self.items.len() < MAX_ITEMS
            && self.small_chunks.len() + small_chunk.len() <= MAX_SHARED_BYTES
            && self.bytes < MAX_BYTES
    }

    pub(super) fn push(
        &mut self,
        time: SystemTime,
        observation: Observation<'static>,
        small_chunk: &[u8],
    ) {
        self.bytes += size_of::<Item>() + heap_bytes_of(&observation) + small_chunk.len();
        self.items.push((time, observation, small_chunk.len()));
        // Doubling from any other size would pass the limit by up to as much again.
        let length = self.small_chunks.len();
        self.small_chunks.reserve_exact((length + small_chunk.len()).next_power_of_two() - length);
        self.small_chunks.extend_from_slice(small_chunk);
    }

    /// Gives this batch as a full one, whose unused capacity counts too. An empty one takes its place.
    pub(super) fn take_full(&mut self) -> Self {
        let Self { items, small_chunks, .. } = self;
        let unused = (items.capacity() - items.len()) * size_of::<Item>()
            + (small_chunks.capacity() - small_chunks.len());
        let next = Self {
            items: Vec::with_capacity(items.len().next_power_of_two()),
            small_chunks: Vec::with_capacity(small_chunks.len().next_power_of_two()),
            ..Self::default()
        };
        let full = std::mem::replace(self, next);
        Self { bytes: full.bytes + unused, is_full: true, ..full }
    }

    /// Keeps the buffers.
    pub(super) fn clear(&mut self) {
        self.items.clear();
        self.small_chunks.clear();
        self.bytes = 0;
        self.is_full = false;
    }
}

fn heap_bytes_of(observation: &Observation) -> usize {
    match observation {
        Observation::Bytes(_, bytes) => bytes.len(),
        Observation::Request(_, head) => {
            size_of::<RequestHead>() + head.credentials().map(str::len).sum::<usize>()
        }
        Observation::Refused(text) | Observation::Closed(_, _, Some(text)) => text.len(),
        Observation::OwnSpan(_) => OWN_SPAN_BYTES,
        _ => 0,
    }
}
