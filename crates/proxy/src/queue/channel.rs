//! The two ends of the queue, and the limits on its memory.

use std::collections::{HashMap, VecDeque};
use std::mem::{replace, swap, take};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, SystemTime};

use parking_lot::{Condvar, Mutex};
use toolspan_core::observation::{Load, Loss, Observation, Stream};
use toolspan_core::record::Exit;

use super::batch::Batch;

const HEAVY_BYTES: usize = 8 << 20;
const CRITICAL_BYTES: usize = 48 << 20;
/// Beyond this, large chunks are dropped. Most requests are small, so a call keeps its span even while a
/// flood of large results is being lost.
pub const MAX_QUEUED_BYTES: usize = 88 << 20;
/// At this size new calls are dropped, until the queue is under [`MAX_QUEUED_BYTES`] again. So gaps are
/// few and long, and few calls have one half on each side of a gap.
pub(super) const FULL_BYTES: usize = 96 << 20;
/// Up to this size, a small chunk may still complete a call that has begun.
const RESERVE_END_BYTES: usize = 100 << 20;

#[derive(Default)]
struct Shared {
    waiting: Mutex<Waiting>,
    /// These two are written only under the lock, and read without it.
    bytes: AtomicUsize,
    is_full: AtomicBool,
    arrived: Condvar,
}

#[derive(Default)]
struct Waiting {
    /// The oldest batch comes first.
    full: VecDeque<Batch>,
    filling: Batch,
    /// The memory of the full batches.
    full_bytes: usize,
    /// The losses that are still growing. They are here and not with their streams, because a forwarder
    /// may be blocked in a read for good.
    losses: HashMap<Stream, Loss>,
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
    /// Whether there is room for a new call.
    pub fn has_room(&self) -> bool {
        !self.0.is_full.load(Relaxed)
    }

    /// Whether there is room for a small item that belongs to a call which has begun.
    pub fn has_reserve(&self) -> bool {
        self.backlog() < RESERVE_END_BYTES
    }

    /// The memory that the queue takes.
    pub fn backlog(&self) -> usize {
        self.0.bytes.load(Relaxed)
    }

    /// Queues an item whether or not there is room. The caller must limit how often it does so.
    pub fn send(&self, observation: Observation<'static>) {
        self.push(observation, &[]);
    }

    /// Queues the last observation, after every loss.
    pub fn send_exit(&self, exit: Exit) {
        self.0.change(|waiting| {
            waiting.report_losses();
            waiting.push(Observation::Exit(Box::new(exit)), &[]);
        });
    }

    pub(super) fn push(&self, observation: Observation<'static>, small_chunk: &[u8]) {
        self.0.change(|waiting| waiting.push(observation, small_chunk));
    }

    pub(super) fn add_loss(&self, stream: Stream, loss: Loss) {
        self.0.change(|waiting| *waiting.losses.entry(stream).or_default() += loss);
    }

    pub(super) fn report_loss(&self, stream: Stream) {
        self.0.change(|waiting| {
            if let Some(loss) = waiting.losses.remove(&stream) {
                waiting.push(Observation::Lost(stream, loss), &[]);
            }
        });
    }
}

impl QueueReceiver {
    /// Replaces `batch` with the oldest one in the queue. The queue may reuse its old buffers.
    pub fn take(&self, batch: &mut Batch) {
        batch.clear();
        // A batch that is not reused is freed outside the lock.
        let _unused = self.0.change(|waiting| match waiting.full.pop_front() {
            Some(oldest) => {
                waiting.full_bytes -= oldest.bytes();
                Some(replace(batch, oldest))
            }
            None => {
                swap(&mut waiting.filling, batch);
                waiting.report_losses();
                None
            }
        });
    }

    /// The memory that the queue takes.
    pub fn backlog(&self) -> usize {
        self.0.bytes.load(Relaxed)
    }

    pub fn load(&self) -> Load {
        match self.backlog() {
            ..HEAVY_BYTES => Load::Light,
            HEAVY_BYTES..CRITICAL_BYTES => Load::Heavy,
            CRITICAL_BYTES.. => Load::Critical,
        }
    }

    /// Sleeps until something is queued, or for `limit`.
    pub fn wait(&self, limit: Option<Duration>) {
        let mut waiting = self.0.waiting.lock();
        if waiting.filling.is_empty() && waiting.losses.is_empty() {
            waiting.is_asleep = true;
            match limit {
                Some(limit) => _ = self.0.arrived.wait_for(&mut waiting, limit),
                None => self.0.arrived.wait(&mut waiting),
            }
            waiting.is_asleep = false;
        }
    }
}

impl Shared {
    /// Runs `change` under the lock, publishes the queue's new size, and wakes the observer.
    fn change<T>(&self, change: impl FnOnce(&mut Waiting) -> T) -> T {
        let mut waiting = self.waiting.lock();
        let result = change(&mut waiting);
        let bytes = waiting.full_bytes + waiting.filling.bytes();
        self.bytes.store(bytes, Relaxed);
        if !(MAX_QUEUED_BYTES..FULL_BYTES).contains(&bytes) {
            self.is_full.store(bytes >= FULL_BYTES, Relaxed);
        }
        if take(&mut waiting.is_asleep) {
            drop(waiting);
            self.arrived.notify_one();
        }
        result
    }
}

impl Waiting {
    fn push(&mut self, observation: Observation<'static>, small_chunk: &[u8]) {
        if !self.filling.has_room_for(small_chunk) {
            let full = self.filling.take_full();
            self.full_bytes += full.bytes();
            self.full.push_back(full);
        }
        self.filling.push(SystemTime::now(), observation, small_chunk);
    }

    fn report_losses(&mut self) {
        for (stream, loss) in take(&mut self.losses) {
            self.push(Observation::Lost(stream, loss), &[]);
        }
    }
}
