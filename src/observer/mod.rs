//! The thread that reads the copies of traffic: frames, facts, masking, records, events.
//!
//! Nothing here can reach the traffic. It may fall behind, fail or panic, and the forwarders go on.

mod counting;
mod describe;
mod exchanges;
mod journal;
mod last_run;
mod model;
mod oauth;
mod outputs;
mod pipeline;
mod recent_events;
mod scribe;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;

use self::pipeline::Pipeline;
use crate::analysis::event::Event;
use crate::delivery::{Delivery, Receipt};
use crate::health::Health;
use crate::notice::notice;
use crate::otel::transport::Collectors;
use crate::prices::Price;
use crate::queue::{Batch, Drain, Intake, Seen};
use crate::recording::header::Header;
use crate::recording::record::Exit;
use crate::recording::retention::Retention;
use crate::recording::store::Store;
use crate::redact::Redactor;
use crate::time::whole_microseconds;

/// While there is traffic the observer drains on this timer: waking it for each message would
/// cost the forwarder more than forwarding does.
const DRAIN_INTERVAL: Duration = Duration::from_millis(4);
/// Under heavy traffic it takes longer turns, so that it finds the processor's caches warm.
const BUSY_DRAIN_INTERVAL: Duration = Duration::from_millis(20);
const BUSY_ITEMS: usize = 32;
/// With this much waiting, it does not pause at all.
const HURRY_BYTES: usize = 1 << 20;
/// Opening files and compiling patterns would compete with the server's start.
const HEAD_START: Duration = Duration::from_millis(5);
/// How long an exit waits for a backlog to be read, or for a stuck disk.
const FINISH_LIMIT: Duration = Duration::from_secs(5);

pub struct Settings {
    /// The observer masks its command and fills in its destination.
    pub header: Header,
    pub store: Option<Store>,
    pub retention: Retention,
    pub tee: Option<PathBuf>,
    pub redactor: Redactor,
    pub prices: Vec<Price>,
    pub collectors: Option<Collectors>,
    pub health: Arc<Health>,
    /// Where metrics are kept for Prometheus to scrape.
    pub scrape: Option<prometheus::Registry>,
    /// Gets a copy of every event.
    pub watcher: Option<Sender<Event>>,
}

impl Settings {
    pub fn keeps_bodies(&self) -> bool {
        self.tee.is_some() || self.header.spans.capture_content
    }
}

pub struct Observer {
    intake: Intake,
    finished: Receiver<Option<Delivery>>,
}

pub struct Finished {
    /// Whether all traffic was read, so that a watcher has had its last event.
    pub is_read: bool,
    pub receipt: Option<Receipt>,
}

impl Observer {
    pub fn start(settings: Settings, intake: Intake, drain: Drain) -> Self {
        let (finish, finished) = channel();
        let observe = move || {
            thread::sleep(HEAD_START);
            _ = finish.send(observe(Pipeline::new(settings), &drain));
        };
        if let Err(error) = thread::Builder::new().name("observer".into()).spawn(observe) {
            notice!("cannot start tracing: {error}. Traffic is not affected.");
        }
        Self { intake, finished }
    }

    /// Ends the run, and goes on exporting for at most `export_limit`.
    pub fn finish(self, exit: Exit, export_limit: Duration) -> Finished {
        self.intake.send(Seen::Exit(Box::new(exit)));
        let delivery = self.finished.recv_timeout(FINISH_LIMIT).inspect_err(|_| {
            notice!("stopped before all traffic was read; the last calls may have no spans");
        });
        let is_read = delivery.is_ok();
        Finished {
            is_read,
            receipt: delivery.ok().flatten().map(|delivery| delivery.finish(export_limit)),
        }
    }
}

fn observe(mut pipeline: Pipeline, drain: &Drain) -> Option<Delivery> {
    let (mut batch, mut had_backlog) = (Batch::default(), false);
    loop {
        let mut in_hand = drain.take(&mut batch);
        had_backlog |= in_hand >= HURRY_BYTES;
        let items = batch.len();
        for (time, seen) in batch.drain() {
            let time = whole_microseconds(time.try_into().unwrap_or_default());
            in_hand -= seen.weight();
            match seen {
                Seen::Exit(exit) => return pipeline.finish(time, *exit),
                seen => pipeline.take_in(time, seen, in_hand + drain.backlog()),
            }
        }
        let next_work = pipeline.flush(whole_microseconds(Timestamp::now()));
        if items == 0 {
            batch = Batch::default();
            if std::mem::take(&mut had_backlog) {
                // The allocator returns freed memory only while it is in use.
                mimalloc::collect(true);
            }
            drain.wait(next_work);
        } else if drain.backlog() < HURRY_BYTES {
            thread::sleep(if items < BUSY_ITEMS { DRAIN_INTERVAL } else { BUSY_DRAIN_INTERVAL });
        }
    }
}

#[cfg(test)]
pub mod model_transcript;
#[cfg(test)]
mod tests;
#[cfg(test)]
pub mod transcript;
