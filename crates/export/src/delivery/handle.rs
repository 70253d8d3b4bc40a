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
        });
        let delivery = Self { shared: shared.clone(), running, lock: None };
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
        let DeliverySettings { collectors, stored, health, .. } = &self.shared.settings;
        let unsent = health.unsent();
        let receipt = Receipt {
            exported: health.exported.get(),
            missing: unsent + health.dropped.get(),
            last_failure: health.last_failure.lock().clone(),
        };
        if let Some(collector) = &collectors.traces
            && unsent > 0
        {
            let (spans, origin) = (counted(unsent, "span"), collector.origin());
            match stored {
                None if !collector.is_default => {
                    warn!("lost {spans} that did not reach {origin}, since there is no recording")
                }
                // If there was a failure, it was reported when it happened.
                Some(_) if receipt.last_failure.is_none() => {
                    warn!(
                        "{spans} did not reach {origin} in time; a later toolspan process will send them"
                    )
                }
                _ => {}
            }
        }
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

/// Sends this process's spans, other processes' leftovers, the metrics and the logs, all side by side.
async fn export(Shared { settings, outbox, logs, metrics_changed, closing }: &Shared) {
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
            live::deliver(settings, &exporter, outbox, closing).await;
            live_ended.cancel();
        };
        tokio::join!(live, leftovers::deliver(settings, &exporter, &live_ended));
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
    tokio::join!(spans, metrics, logs);
}
