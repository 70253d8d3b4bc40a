//! Applies retention on a thread of its own, and counts the unsent spans that retention deletes.
//!
//! Each sweep leaves this process some room. Once it has used that, it must wait for another sweep
//! before it writes more, so no rate of traffic can outrun retention.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::Duration;

use toolspan_core::ids::Digest;
use toolspan_store::folder::{Recording, Segment, Store};
use toolspan_store::progress::Progress;
use toolspan_store::replay::{events_in, outcome_of_open_calls};
use toolspan_store::retention::Retention;

use super::leftovers::has_unsent_spans;
use crate::health::Health;
use crate::spans::has_span;

/// How long an exit waits for a sweep. If the sweep takes longer, the next process finishes it.
const FINISH_LIMIT: Duration = Duration::from_millis(100);
/// How much longer it waits if too many processes in a row have left their sweeps unfinished.
const OVERDUE_LIMIT: Duration = Duration::from_secs(3);
/// How long a write waits for room. After that it is made anyway.
const ROOM_LIMIT: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Request {
    /// How much room is needed beyond the usual.
    extra_bytes: u64,
    /// This is dropped when the sweep is done.
    _done: Option<Sender<()>>,
}

pub struct Sweeper {
    store: Store,
    retention: Retention,
    writers: Arc<AtomicU64>,
    /// How much this process has written since it last waited for a sweep.
    written: u64,
    requests: Sender<Request>,
    /// This disconnects when the thread has ended.
    running: Receiver<()>,
}

impl Sweeper {
    /// Starts the thread, which sweeps once straight away.
    pub fn start(
        store: Store,
        retention: Retention,
        destination: Option<Digest>,
        health: Arc<Health>,
    ) -> Option<Self> {
        let (requests, requested) = channel();
        let (alive, running) = channel::<()>();
        let count_loss = move |recording: &Recording, segment: &Segment, is_last: bool| {
            if destination.is_some_and(|destination| has_unsent_spans(recording, destination)) {
                health.expired.add(count_unsent_spans(recording, segment, is_last));
            }
        };
        let writers = Arc::new(AtomicU64::new(1));
        let sweeper = Self {
            store: store.clone(),
            retention,
            writers: writers.clone(),
            written: 0,
            requests,
            running,
        };
        let sweep = move || {
            for request in std::iter::once(Request::default()).chain(requested) {
                let bytes = retention.bytes.saturating_sub(request.extra_bytes);
                let retention = Retention { bytes, ..retention };
                writers.store(retention.sweep(&store, &count_loss), Relaxed);
            }
            drop(alive);
        };
        thread::Builder::new().name("retention".into()).spawn(sweep).ok()?;
        Some(sweeper)
    }

    /// How many processes were recording at the last sweep.
    pub fn writers(&self) -> u64 {
        self.writers.load(Relaxed)
    }

    pub fn sweep_again(&self) {
        _ = self.requests.send(Request::default());
    }

    /// Call this before writing so many `bytes` to the recording.
    pub fn make_room(&mut self, bytes: u64) {
        let room = self.retention.room_among(self.writers());
        self.written += bytes;
        if bytes > 0 && self.written > room {
            let (done, swept) = channel();
            let extra_bytes = bytes.saturating_sub(room);
            _ = self.requests.send(Request { extra_bytes, _done: Some(done) });
            _ = swept.recv_timeout(ROOM_LIMIT);
            self.written = bytes;
        }
    }

    pub fn finish(self, own: &Recording) {
        drop(self.requests);
        if self.running.recv_timeout(FINISH_LIMIT) == Err(RecvTimeoutError::Timeout)
            && !self.retention.try_defer_sweep(&self.store, own)
        {
            _ = self.running.recv_timeout(OVERDUE_LIMIT);
        }
    }
}

fn count_unsent_spans(recording: &Recording, segment: &Segment, is_last: bool) -> u64 {
    let progress = Progress::of(recording);
    let events =
        events_in(vec![segment.path.clone()], is_last.then(|| outcome_of_open_calls(recording)));
    events
        .filter(|replayed| {
            !progress.covers(replayed.offset) && has_span(&replayed.header, &replayed.event)
        })
        .count() as u64
}
