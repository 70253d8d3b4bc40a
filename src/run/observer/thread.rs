//! The observer's thread: takes batches from the queue, and decides how long to sleep between them.

use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use log::warn;
use toolspan_core::observation::Observation;
use toolspan_core::record::Exit;
use toolspan_core::schema;
use toolspan_core::time::whole_microseconds;
use toolspan_export::delivery::{Delivery, Receipt};
use toolspan_proxy::queue::{self, Batch, QueueReceiver, QueueSender};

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
/// How long an exit waits for the queue to be read, or for a stuck disk.
const FINISH_LIMIT: Duration = Duration::from_secs(5);

pub struct ObserverThread {
    queue: QueueSender,
    finished: Receiver<Option<Delivery>>,
}

/// An observer that has read all of its traffic, and may still be exporting.
pub struct Stopped(Option<Delivery>);

impl ObserverThread {
    pub fn start(settings: Settings, queue: QueueSender, receiver: QueueReceiver) -> Self {
        let (finish, finished) = channel();
        let observe = move || _ = finish.send(observe(Driver::new(settings), &receiver));
        let thread = thread::Builder::new().name("observer".into()).stack_size(schema::STACK_BYTES);
        if let Err(error) = thread.spawn(observe) {
            warn!("cannot start tracing: {error}. Traffic is not affected.");
        }
        Self { queue, finished }
    }

    /// Ends the recording, and goes on exporting for at most `export_limit`.
    pub fn finish(self, exit: Exit, export_limit: Duration) -> Option<Receipt> {
        self.stop(exit)?.finish(export_limit)
    }

    /// Ends the recording. `None` means that some traffic was left unread. Otherwise a watcher has had its
    /// last event.
    pub fn stop(self, exit: Exit) -> Option<Stopped> {
        self.queue.send(Observation::Exit(Box::new(exit)));
        let delivery = self.finished.recv_timeout(FINISH_LIMIT).inspect_err(|_| {
            warn!("stopped before all traffic was read; the last calls may have no spans");
        });
        delivery.ok().map(Stopped)
    }
}

impl Stopped {
    /// Goes on exporting for at most `export_limit`.
    pub fn finish(self, export_limit: Duration) -> Option<Receipt> {
        Some(self.0?.finish(export_limit))
    }
}

fn observe(mut driver: Driver, receiver: &QueueReceiver) -> Option<Delivery> {
    let mut batch = Batch::default();
    let mut had_backlog = false;
    let mut eager_batches = EAGER_BATCHES;
    loop {
        let mut unread = receiver.take(&mut batch);
        had_backlog |= unread >= HURRY_BYTES;
        let items = batch.len();
        if items > 0 {
            driver.begin_batch(whole_microseconds(Timestamp::now()));
        }
        for (time, observation) in batch.drain() {
            let time = whole_microseconds(time.try_into().unwrap_or_default());
            let is_last = matches!(observation, Observation::Exit(_));
            unread -= queue::weight_of(&observation);
            driver.handle(time, observation, queue::load_at(unread + receiver.backlog()));
            if is_last {
                return driver.finish(time);
            }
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
