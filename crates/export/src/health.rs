//! Counters that the observer and the exporter share. Metrics, notices and a sidecar's drain read them.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use opentelemetry::metrics::Meter;
use parking_lot::Mutex;

use crate::names::metric;

#[derive(Default)]
pub struct Health {
    /// The client's calls that await an answer, not counting subscriptions.
    pub calls_in_flight: Count,
    /// The spans that this process has made for export.
    pub made: Count,
    /// The spans of this process that the collector has accepted.
    pub exported: Count,
    /// The spans of this process that the collector rejected, or that neither memory nor the recording kept.
    pub dropped: Count,
    /// Those of the dropped spans that the collector rejected.
    pub rejected: Count,
    /// The calls that have no spans, because they came too fast to be read.
    pub unread: Count,
    /// The spans of earlier processes that retention deleted before they were sent.
    pub expired: Count,
    /// The log records that this process has made for export.
    pub logs_made: Count,
    /// The log records that the collector has accepted.
    pub logs_exported: Count,
    /// The log records that did not reach the collector.
    pub logs_dropped: Count,
    /// The message of the last reported failure to export spans.
    pub last_failure: Mutex<Option<String>>,
}

#[derive(Default)]
pub struct Count(AtomicU64);

impl Count {
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub fn set(&self, count: u64) {
        self.0.store(count, Relaxed);
    }

    pub fn add(&self, count: u64) {
        self.0.fetch_add(count, Relaxed);
    }
}

impl Health {
    pub fn unsent(&self) -> u64 {
        self.made.get().saturating_sub(self.exported.get() + self.dropped.get())
    }

    /// The spans that will never reach the collector, for any reason.
    pub fn lost(&self) -> u64 {
        self.dropped.get() + self.unread.get() + self.expired.get()
    }

    /// Registers the counters as metrics.
    pub fn publish(self: &Arc<Self>, meter: &Meter) {
        let counter = |(name, description): metric::Spec,
                       unit: &'static str,
                       read: fn(&Self) -> u64| {
            let health = self.clone();
            let counter =
                meter.u64_observable_counter(name).with_description(description).with_unit(unit);
            counter.with_callback(move |observer| observer.observe(read(&health), &[])).build();
        };
        let gauge =
            |(name, description): metric::Spec, unit: &'static str, read: fn(&Self) -> u64| {
                let health = self.clone();
                let gauge =
                    meter.u64_observable_gauge(name).with_description(description).with_unit(unit);
                gauge.with_callback(move |observer| observer.observe(read(&health), &[])).build();
            };
        counter(metric::SPANS_EXPORTED, "{span}", |health| health.exported.get());
        counter(metric::SPANS_DROPPED, "{span}", Self::lost);
        counter(metric::LOGS_DROPPED, "{record}", |health| health.logs_dropped.get());
        gauge(metric::SPANS_UNSENT, "{span}", Self::unsent);
        gauge(metric::CALLS_IN_FLIGHT, "{call}", |health| health.calls_in_flight.get());
    }
}
