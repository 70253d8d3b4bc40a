//! Starts the exporter's thread, passes it spans, and waits for it at exit.
//!
//! Passing spans never waits for the collector. Only [`Delivery::finish`] does, and it has a limit.

use std::fs::File;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::Duration;

use log::warn;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use toolspan_core::event::Event;
use toolspan_core::event::log::ExportedLog;
use toolspan_core::record::EventOffset;
use toolspan_core::text::counted;

use super::logs::LogQueue;
use super::outbox::Outbox;
use super::retrying::{RetryPolicy, RetryingExporter};
use super::settings::DeliverySettings;
use super::{leftovers, live, logs, metrics};
use crate::otlp::NetworkTransport;
use crate::otlp::batch::EncodedSpan;

/// When an exit's time for spans is over, the metrics get this long to report the last losses.
const LAST_PUSH_LIMIT: Duration = Duration::from_millis(300);

/// What had become of this process's spans when delivery ended.
pub struct Receipt {
    pub exported: u64,
    /// The spans that are unsent or were dropped.
    pub missing: u64,
    pub last_failure: Option<String>,
}

pub struct Delivery {
    shared: Arc<Shared>,
    /// This disconnects when the exporter's thread has ended.
    running: Receiver<()>,
    lock: Option<File>,
}

struct Shared {
    settings: DeliverySettings,
    outbox: Outbox,
    logs: LogQueue,
    metrics_changed: Notify,
    /// This is cancelled when the process begins to exit.
    closing: CancellationToken,
    /// This is cancelled when the exit can wait for spans and logs no longer.
    out_of_time: CancellationToken,
}

impl Delivery {
    /// Prints a notice and gives `None` if the thread cannot be started.
    pub fn start(settings: DeliverySettings) -> Option<Self> {
        let (alive, running) = channel();
        let shared = Arc::new(Shared {
            settings,
            outbox: Outbox::default(),
            logs: LogQueue::default(),
            metrics_changed: Notify::new(),
            closing: CancellationToken::new(),
            out_of_time: CancellationToken::new(),
        });
        let delivery = Self { shared: shared.clone(), running, lock: None };
        delivery.note_segment(0);
        let started = toolspan_proxy::net::runtime().and_then(|runtime| {
            thread::Builder::new().name("exporter".into()).spawn(move || {
                runtime.block_on(export(&shared));
                // The end is reported first, because dropping the runtime waits for a stuck name lookup.
                drop(alive);
            })
        });
        if let Err(error) = started {
            warn!("cannot start exporting: {error}. Traffic is not affected.");
            return None;
        }
        Some(delivery)
    }

    /// Queues the spans of these events for export.
    pub fn enqueue(&self, events: &[(EventOffset, Event)]) {
        let Shared { settings, outbox, metrics_changed, .. } = &*self.shared;
        if !events.is_empty() {
            metrics_changed.notify_one();
        }
        if settings.collectors.traces.is_some() {
            let spans: Vec<_> = events
                .iter()
                .filter_map(|(offset, event)| EncodedSpan::new(&settings.header, *offset, event))
                .collect();
            settings.health.made.add(spans.len() as u64);
            outbox.put(spans);
        }
    }

    /// Says that the events from here on are those of the segment that begins after record `seq`.
    pub fn note_segment(&self, seq: u64) {
        let Shared { settings, outbox, .. } = &*self.shared;
        if let Some((_, recording)) = &settings.stored {
            outbox.segments.add(recording.segment_path(seq), seq, &settings.health);
        }
    }

    pub fn enqueue_logs(&self, entries: Vec<ExportedLog>) {
        self.shared.logs.put(entries, &self.shared.settings.health);
    }

    /// Says that no more events will come. The recording's `lock` is held until delivery has ended, so
    /// that no other process sends the same spans.
    pub fn close(self, lock: Option<File>) -> Self {
        self.shared.closing.cancel();
        Self { lock, ..self }
    }

    /// Waits for as long as the collector keeps answering, up to `limit`.
    pub fn finish(self, limit: Duration) -> Receipt {
        _ = self.running.recv_timeout(limit);
        self.shared.out_of_time.cancel();
        _ = self.running.recv_timeout(LAST_PUSH_LIMIT);
        let DeliverySettings { collectors, health, .. } = &self.shared.settings;
        self.shared.outbox.segments.drop_deleted_spans(health);
        let receipt = Receipt {
            exported: health.exported.get(),
            missing: health.unsent() + health.dropped.get() + health.unread.get(),
            last_failure: health.last_failure.lock().clone(),
        };
        report_missing_spans(&self.shared.settings);
        if let expired @ 1.. = health.expired.get()
            && collectors.traces.as_ref().is_some_and(|collector| !collector.is_default)
        {
            warn!("retention deleted {} of earlier processes", counted(expired, "unsent span"));
        }
        if let lost @ 1.. = health.logs_made.get().saturating_sub(health.logs_exported.get())
            && let Some(collector) = &collectors.logs
        {
            warn!(
                "dropped {} that did not reach {}",
                counted(lost, "log record"),
                collector.origin()
            );
        }
        drop(self.lock);
        receipt
    }
}

fn report_missing_spans(DeliverySettings { collectors, stored, health, .. }: &DeliverySettings) {
    let Some(collector) = &collectors.traces else { return };
    let origin = collector.origin();
    // Rejected spans have a notice of their own, and it is normal that nothing listens at the default endpoint.
    let lost = health.dropped.get().saturating_sub(health.rejected.get());
    let reports_loss = lost > 0 && (!collector.is_default || health.exported.get() > 0);
    if reports_loss {
        let why = match stored {
            Some(_) => "the recording could not keep them",
            None => "there is no recording",
        };
        warn!("lost {} that did not reach {origin}, since {why}", counted(lost, "span"));
    }
    // If there was a failure, it was reported when it happened.
    if let unsent @ 1.. = health.unsent()
        && (reports_loss || health.last_failure.lock().is_none())
    {
        let spans = counted(unsent, "span");
        warn!("{spans} did not reach {origin} in time; a later toolspan process will send them");
    }
}

/// Sends this process's spans, other processes' leftovers, the metrics and the logs, all side by side.
async fn export(shared: &Shared) {
    let Shared { settings, outbox, logs, metrics_changed, closing, out_of_time } = shared;
    let live_ended = CancellationToken::new();
    let spans = async {
        let Some(collector) = settings.collectors.traces.clone() else {
            return live_ended.cancel();
        };
        let policy = RetryPolicy::UntilClosed {
            closing: closing.clone(),
            then: settings.collectors.closing,
        };
        let exporter = RetryingExporter::new(
            NetworkTransport::new(collector),
            policy,
            settings.health.clone(),
        );
        let live = async {
            let delivered = live::deliver(settings, &exporter, outbox, closing);
            out_of_time.run_until_cancelled(delivered).await;
            outbox.segments.drop_deleted_spans(&settings.health);
            live_ended.cancel();
        };
        let leftovers = leftovers::deliver(settings, &exporter, &live_ended);
        tokio::join!(live, out_of_time.run_until_cancelled(leftovers));
    };
    let metrics = async {
        if let Some(export) = &settings.collectors.metrics {
            let transport = NetworkTransport::new(export.collector.clone());
            metrics::push(settings, transport, metrics_changed, closing, &live_ended).await;
        }
    };
    let logs = async {
        if let Some(collector) = settings.collectors.logs.clone() {
            logs::deliver(settings, NetworkTransport::new(collector), logs, closing).await;
        }
    };
    tokio::join!(spans, metrics, out_of_time.run_until_cancelled(logs));
}
