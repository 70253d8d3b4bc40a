//! Hands events to the metrics, the exporter, a watcher, and other processes.

use std::fs::File;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use log::warn;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use toolspan_core::event::log::ExportedLog;
use toolspan_core::event::{Event, Problem};
use toolspan_core::join::PublishedToolCalls;
use toolspan_core::record::EventOffset;
use toolspan_core::record::header::Header;
use toolspan_core::text::counted;
use toolspan_export::delivery::{Delivery, DeliverySettings};
use toolspan_export::health::Health;
use toolspan_export::metrics::Metrics;
use toolspan_export::metrics::meter::{self, Meters};
use toolspan_store::folder::{Recording, Store};
use toolspan_store::taps::TapFile;

use super::settings::Settings;
use super::siblings::Siblings;

pub struct EventSinks {
    stored: Option<(Store, Recording)>,
    published: PublishedToolCalls,
    tap_file: Option<TapFile>,
    siblings: Option<Arc<Siblings>>,
    health: Arc<Health>,
    /// The provider is kept here because dropping it would end the metrics.
    metrics: Option<(Metrics, SdkMeterProvider)>,
    watcher: Option<Sender<Event>>,
    delivery: Option<Delivery>,
}

impl EventSinks {
    pub fn open(
        Settings { collectors, health, scrape, watcher, siblings, .. }: Settings,
        header: &Arc<Header>,
        stored: Option<(Store, Recording)>,
    ) -> Self {
        let temporality = collectors
            .as_ref()
            .and_then(|collectors| Some(collectors.metrics.as_ref()?.temporality));
        let mut meters = meter::start(header, temporality, scrape.as_ref());
        let pushed = meters.as_mut().and_then(|meters| meters.push.take());
        let metrics = meters.map(|Meters { meter, provider, .. }| {
            health.publish(&meter);
            (Metrics::new(&meter, header.clone()), provider)
        });
        let delivery = collectors.and_then(|collectors| {
            Delivery::start(DeliverySettings {
                collectors,
                header: header.clone(),
                stored: stored.clone(),
                health: health.clone(),
                metrics: pushed,
            })
        });
        let published = PublishedToolCalls::default();
        Self { stored, published, tap_file: None, siblings, health, metrics, watcher, delivery }
    }

    /// Creates the file that shows this process's pending tool calls to wrappers, unless it exists.
    pub fn open_tap_file(&mut self) {
        if let (None, Some((store, recording))) = (&self.tap_file, &self.stored) {
            self.tap_file = Some(TapFile::create(store, recording));
        }
    }

    pub fn send(&mut self, events: &[(EventOffset, Event)], calls_in_flight: usize) {
        self.health.calls_in_flight.set(calls_in_flight as u64);
        if self.published.update(events.iter().map(|(_, event)| event)) {
            self.open_tap_file();
            if let Some(file) = &mut self.tap_file {
                file.write(self.published.calls());
            }
            if let Some(shared) = &self.siblings {
                *shared.pending_tool_calls.lock() = self.published.calls().into();
            }
        }
        for (_, event) in events {
            if let Event::Finding(finding) = event
                && let Problem::Gap { calls, .. } = finding.problem
            {
                self.health.unread.add(calls);
            }
            if let Some((metrics, _)) = &mut self.metrics {
                metrics.record(event);
            }
            if let Some(watcher) = &self.watcher {
                _ = watcher.send(event.clone());
            }
        }
        if let Some(delivery) = &self.delivery {
            delivery.enqueue(events);
        }
    }

    pub fn note_segment(&self, after_seq: u64) {
        if let Some(delivery) = &self.delivery {
            delivery.note_segment(after_seq);
        }
    }

    pub fn send_logs(&self, entries: Vec<ExportedLog>) {
        if let Some(delivery) = &self.delivery {
            delivery.enqueue_logs(entries);
        }
    }

    /// Tells delivery that no more events will come. It holds the recording's `lock` until it has ended.
    pub fn finish(self, lock: Option<File>) -> Option<Delivery> {
        if let unread @ 1.. = self.health.unread.get() {
            warn!("lost {} that toolspan forwarded but did not read", counted(unread, "call"));
        }
        self.delivery.map(|delivery| delivery.close(lock))
    }
}
