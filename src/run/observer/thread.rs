//! The observer's thread: takes batches from the queue, and decides how long to sleep between them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use log::warn;
use signal_hook::consts::SIGTERM;
use toolspan_core::observation::{Load, Observation};
use toolspan_core::record::Exit;
use toolspan_core::schema;
use toolspan_core::time::whole_microseconds;
use toolspan_export::delivery::{Delivery, Receipt};
use toolspan_proxy::queue::{Batch, QueueReceiver, QueueSender};

use super::driver::Driver;
use super::settings::Settings;

/// While there is traffic, the thread empties the queue at this interval. Waking it for each message
/// would cost the forwarder more than forwarding does.
const DRAIN_INTERVAL: Duration = Duration::from_millis(4);
/// After a batch of at least `BUSY_ITEMS` the interval is longer. Larger batches make better use of the
/// processor's caches.
const BUSY_DRAIN_INTERVAL: Duration = Duration::from_millis(20);
const BUSY_ITEMS: usize = 32;
/// With this much in the queue, the thread does not sleep at all.
const HURRY_BYTES: usize = 1 << 20;
/// After each of its first batches, the thread does not sleep, and the next message wakes it. A host
/// may kill a server as soon as it has its first answers.
const EAGER_BATCHES: u32 = 32;
/// How long an exit waits for the queue to be read. The calls that are left are then only counted.
const READ_LIMIT: Duration = Duration::from_secs(5);
/// How long it then waits for an observer that takes nothing from the queue, as with a stuck disk.
const STALL_LIMIT: Duration = Duration::from_secs(2);

pub struct ObserverThread {
    queue: QueueSender,
    is_out_of_time: Arc<AtomicBool>,
    finished: Receiver<Option<Delivery>>,
}

/// An observer that has read all of its traffic, and may still be exporting.
pub struct Stopped(Option<Delivery>);

impl ObserverThread {
    pub fn start(settings: Settings, queue: QueueSender, receiver: QueueReceiver) -> Self {
        let (finish, finished) = channel();
        let is_out_of_time = Arc::<AtomicBool>::default();
        let must_hurry = is_out_of_time.clone();
        let observe =
            move || _ = finish.send(observe(Driver::new(settings), &receiver, &must_hurry));
        let thread = thread::Builder::new().name("observer".into()).stack_size(schema::STACK_BYTES);
        if let Err(error) = thread.spawn(observe) {
            warn!("cannot start tracing: {error}. Traffic is not affected.");
        }
        Self { queue, is_out_of_time, finished }
    }

    /// From now on, `SIGTERM` makes the observer only count what is left in the queue. A host sends it
    /// shortly before it kills a server, and a kill would lose the count too.
    pub fn hurry_when_terminated(&self) {
        _ = signal_hook::flag::register(SIGTERM, self.is_out_of_time.clone());
    }

    /// Ends the recording, and goes on exporting for at most `export_limit`.
    pub fn finish(self, exit: Exit, export_limit: Duration) -> Option<Receipt> {
        self.stop(exit)?.finish(export_limit)
    }

    /// Ends the recording. `None` means that some traffic was left unread. Otherwise a watcher has had its
    /// last event.
    pub fn stop(self, exit: Exit) -> Option<Stopped> {
        self.queue.send_exit(exit);
        let mut delivery = self.finished.recv_timeout(READ_LIMIT);
        self.is_out_of_time.store(true, Relaxed);
        let mut backlog = usize::MAX;
        while matches!(delivery, Err(RecvTimeoutError::Timeout)) && self.queue.backlog() < backlog {
            backlog = self.queue.backlog();
            delivery = self.finished.recv_timeout(STALL_LIMIT);
        }
        if delivery.is_err() {
            warn!("stopped before all traffic was read; the last calls may have no spans");
        }
        delivery.ok().map(Stopped)
    }
}

impl Stopped {
    /// Goes on exporting for at most `export_limit`.
    pub fn finish(self, export_limit: Duration) -> Option<Receipt> {
        Some(self.0?.finish(export_limit))
    }
}

fn observe(
    mut driver: Driver,
    receiver: &QueueReceiver,
    is_out_of_time: &AtomicBool,
) -> Option<Delivery> {
    let mut batch = Batch::default();
    let mut had_backlog = false;
    let mut eager_batches = EAGER_BATCHES;
    loop {
        let load = if is_out_of_time.load(Relaxed) { Load::OutOfTime } else { receiver.load() };
        receiver.take(&mut batch);
        let (items, is_behind) = (batch.len(), batch.is_full());
        had_backlog |= is_behind;
        if items > 0 {
            driver.begin_batch(whole_microseconds(Timestamp::now()));
        }
        let mut time = Timestamp::UNIX_EPOCH;
        for (queued, observation) in batch.drain() {
            time = whole_microseconds(queued.try_into().unwrap_or_default());
            let is_last = matches!(observation, Observation::Exit(_));
            driver.handle(time, observation, load);
            if is_last {
                return driver.finish(time);
            }
        }
        if is_behind {
            // By the clock, waits would run out while their replies are still in the queue.
            driver.end_batch(time);
            continue;
        }
        let idle_limit = driver.end_batch(whole_microseconds(Timestamp::now()));
        if items == 0 {
            batch = Batch::default();
            if std::mem::take(&mut had_backlog) {
                // The allocator gives memory back only while it is being used, so it must be told to.
                mimalloc::collect(true);
            }
            receiver.wait(idle_limit);
        } else if eager_batches > 0 {
            eager_batches -= 1;
        } else if receiver.backlog() < HURRY_BYTES {
            thread::sleep(if items < BUSY_ITEMS { DRAIN_INTERVAL } else { BUSY_DRAIN_INTERVAL });
        }
    }
}
