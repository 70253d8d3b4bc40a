//! The queue that takes copies of the traffic from the forwarders to the observer.
//!
//! Sending never waits for the observer. When the queue is full, copies are dropped, and the number of
//! lost bytes is queued instead.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use parking_lot::{Condvar, Mutex};
use toolspan_core::observation::{Load, Observation, Stream};
use toolspan_core::wire::heads::RequestHead;

pub const MAX_QUEUED_BYTES: usize = 64 << 20;
const HEAVY_BYTES: usize = MAX_QUEUED_BYTES / 8;
const CRITICAL_BYTES: usize = MAX_QUEUED_BYTES / 4 * 3;
/// Only small items may use this extra room. Most requests are small, so a call keeps its span even
/// while a flood of large results is being lost.
const RESERVE_BYTES: usize = 8 << 20;
/// What an item costs beyond its payload.
const ITEM_BYTES: usize = 128;

/// Chunks up to this size share one buffer. If the forwarder allocated each one and the observer freed
/// it, all of the forwarder's allocations would miss the processor's cache.
const MAX_SHARED_CHUNK_BYTES: usize = 4 << 10;
/// A batch's buffers shrink to this size once a backlog is over.
const KEPT_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Batch {
    /// Each item has its time, its observation, and the number of its bytes in `small_chunks`.
    items: Vec<(SystemTime, Observation<'static>, usize)>,
    small_chunks: Vec<u8>,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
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
}

/// How much an observation adds to the backlog.
pub fn weight_of(observation: &Observation) -> usize {
    match observation {
        Observation::Bytes(_, bytes) => ITEM_BYTES + bytes.len(),
        Observation::Request(_, head) => {
            ITEM_BYTES + size_of::<RequestHead>() + head.credentials().map(str::len).sum::<usize>()
        }
        _ => ITEM_BYTES,
    }
}

/// The observer's load when it has a `backlog` of so many bytes.
pub fn load_at(backlog: usize) -> Load {
    match backlog {
        ..HEAVY_BYTES => Load::Light,
        HEAVY_BYTES..CRITICAL_BYTES => Load::Heavy,
        CRITICAL_BYTES.. => Load::Critical,
    }
}

#[derive(Default)]
struct Shared {
    waiting: Mutex<Waiting>,
    bytes: AtomicUsize,
    arrived: Condvar,
}

#[derive(Default)]
struct Waiting {
    batch: Batch,
    /// Waking the observer costs a system call, so a sender does it only if this is set.
    is_asleep: bool,
}

#[derive(Clone)]
pub struct QueueSender(Arc<Shared>);

pub struct QueueReceiver(Arc<Shared>);

pub fn channel() -> (QueueSender, QueueReceiver) {
    let shared = Arc::<Shared>::default();
    (QueueSender(shared.clone()), QueueReceiver(shared))
}

impl QueueSender {
    /// Whether there is room for a small item.
    pub fn has_room(&self) -> bool {
        self.holds_less_than(MAX_QUEUED_BYTES + RESERVE_BYTES)
    }

    fn holds_less_than(&self, bytes: usize) -> bool {
        self.0.bytes.load(Relaxed) < bytes
    }

    /// Queues an item whether or not there is room. The caller must limit how often it does so.
    pub fn send(&self, observation: Observation<'static>) {
        self.push(observation, &[]);
    }

    fn push(&self, observation: Observation<'static>, small_chunk: &[u8]) {
        let weight = weight_of(&observation) + small_chunk.len();
        let item = (SystemTime::now(), observation, small_chunk.len());
        let mut waiting = self.0.waiting.lock();
        waiting.batch.items.push(item);
        waiting.batch.small_chunks.extend_from_slice(small_chunk);
        self.0.bytes.fetch_add(weight, Relaxed);
        if std::mem::take(&mut waiting.is_asleep) {
            drop(waiting);
            self.0.arrived.notify_one();
        }
    }

    pub fn stream(&self, stream: Stream) -> StreamCopy {
        StreamCopy { queue: self.clone(), stream, unreported_loss: None, is_abandoned: false }
    }
}

/// Copies one stream, and reports its end when dropped.
pub struct StreamCopy {
    queue: QueueSender,
    stream: Stream,
    /// This is set while chunks are being lost. The first loss is reported at once, and this counts the
    /// bytes lost since.
    unreported_loss: Option<u64>,
    is_abandoned: bool,
}

impl StreamCopy {
    /// Call this before forwarding the chunk, or a response could be seen before its request.
    pub fn copy(&mut self, chunk: &[u8]) {
        let is_small = chunk.len() <= MAX_SHARED_CHUNK_BYTES;
        let may_use_reserve = is_small && self.unreported_loss.is_none();
        if self.queue.holds_less_than(MAX_QUEUED_BYTES) || may_use_reserve && self.queue.has_room()
        {
            self.report_loss();
            let (own, small) = if is_small { (&[][..], chunk) } else { (chunk, &[][..]) };
            self.queue.push(Observation::Bytes(self.stream, own.to_vec().into()), small);
        } else {
            self.lose(chunk.len() as u64);
        }
    }

    pub fn lose(&mut self, bytes: u64) {
        if let Some(lost) = &mut self.unreported_loss {
            *lost = lost.saturating_add(bytes);
        } else {
            self.queue.send(Observation::Lost(self.stream, bytes));
            self.unreported_loss = Some(0);
        }
    }

    /// Drops the copy without reporting an end. This is for a stream that broke off.
    pub fn abandon(mut self) {
        self.is_abandoned = true;
    }

    fn report_loss(&mut self) {
        if let Some(lost @ 1..) = self.unreported_loss.take() {
            self.queue.send(Observation::Lost(self.stream, lost));
        }
    }
}

impl Drop for StreamCopy {
    fn drop(&mut self) {
        self.report_loss();
        if !self.is_abandoned {
            self.queue.send(Observation::End(self.stream));
        }
    }
}

impl QueueReceiver {
    /// Moves everything queued into `batch`, and gives its weight. The queue reuses the batch's old buffers.
    pub fn take(&self, batch: &mut Batch) -> usize {
        batch.small_chunks.clear();
        if self.backlog() < KEPT_BYTES {
            batch.items.shrink_to(KEPT_BYTES / ITEM_BYTES);
            batch.small_chunks.shrink_to(KEPT_BYTES);
        }
        let mut waiting = self.0.waiting.lock();
        std::mem::swap(&mut waiting.batch, batch);
        self.0.bytes.swap(0, Relaxed)
    }

    pub fn backlog(&self) -> usize {
        self.0.bytes.load(Relaxed)
    }

    /// Sleeps until something is queued, or for `limit`.
    pub fn wait(&self, limit: Option<Duration>) {
        let mut waiting = self.0.waiting.lock();
        if waiting.batch.items.is_empty() {
            waiting.is_asleep = true;
            match limit {
                Some(limit) => _ = self.0.arrived.wait_for(&mut waiting, limit),
                None => self.0.arrived.wait(&mut waiting),
            }
            waiting.is_asleep = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drained(receiver: &QueueReceiver) -> Vec<String> {
        let mut batch = Batch::default();
        receiver.take(&mut batch);
        let describe = |(_, observation)| match observation {
            Observation::Bytes(_, bytes) => format!("{} bytes", bytes.len()),
            Observation::Lost(_, lost) => format!("lost {lost}"),
            _ => "end".into(),
        };
        batch.drain().map(describe).collect()
    }

    #[test]
    fn a_full_queue_accounts_for_every_byte_that_it_drops() {
        let (queue, receiver) = channel();
        let mut stream = queue.stream(Stream::Stderr);
        let full = MAX_QUEUED_BYTES + RESERVE_BYTES;
        stream.copy(&vec![0; full]);
        for _ in 0..1000 {
            stream.copy(b"12345");
        }
        assert_eq!(drained(&receiver), [format!("{full} bytes"), "lost 5".into()]);
        stream.copy(b"1");
        drop(stream);
        assert_eq!(drained(&receiver), ["lost 4995", "1 bytes", "end"]);
    }

    #[test]
    fn the_reserve_takes_only_small_chunks_of_unbroken_streams() {
        let (queue, receiver) = channel();
        let [mut requests, mut results] =
            [Stream::Stdin, Stream::Stdout].map(|stream| queue.stream(stream));
        results.copy(&vec![0; MAX_QUEUED_BYTES]);
        results.copy(&[0; 5000]);
        results.copy(b"its end");
        requests.copy(b"a call");
        assert_eq!(drained(&receiver)[1..], ["lost 5000", "6 bytes"]);
    }

    #[test]
    fn the_buffers_shrink_after_a_backlog() {
        let (queue, receiver) = channel();
        let (mut stream, mut batch) = (queue.stream(Stream::Stderr), Batch::default());
        for chunks in [50_000, 50_000, 1, 1] {
            for _ in 0..chunks {
                stream.copy(&[0; 200]);
            }
            receiver.take(&mut batch);
            assert_eq!(batch.drain().count(), chunks);
        }
        for batch in [&batch, &receiver.0.waiting.lock().batch] {
            assert!(batch.items.capacity() <= KEPT_BYTES / ITEM_BYTES);
            assert!(batch.small_chunks.capacity() <= KEPT_BYTES);
        }
    }
}
