//! Pushes metrics on an interval, soon after a burst of calls, and at exit.
//!
//! A failed push has no back-off of its own. The next push makes up for it.

use std::cell::Cell;
use std::collections::VecDeque;
use std::time::Duration;

use log::warn;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_sdk::metrics::Temporality;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::settings::DeliverySettings;
use crate::metrics::meter::PushReader;
use crate::otlp::{Cause, MetricsExport, Transport};

/// The most failed pushes of deltas that are kept to send again. A cumulative push needs no keeping,
/// because the next one includes it.
const MAX_UNSENT_DELTAS: usize = 32;
/// The last push waits this long for the last spans, so that it can count them as exported.
const SPANS_WAIT: Duration = Duration::from_millis(100);

/// The collector does not accept metrics at all. Jaeger is one such collector.
struct MetricsUnsupported;

struct Pusher<'a, T> {
    settings: &'a DeliverySettings,
    export: &'a MetricsExport,
    reader: &'a PushReader,
    transport: T,
    unsent: VecDeque<ExportMetricsServiceRequest>,
    last_round_trip: &'a Cell<Duration>,
    /// The count of lost spans in the last push that was not cut short.
    pushed_losses: u64,
    has_warned: bool,
}

pub async fn push(
    settings: &DeliverySettings,
    transport: impl Transport,
    changed: &Notify,
    closing: &CancellationToken,
    live_ended: &CancellationToken,
) {
    let Some((export, reader)) =
        settings.collectors.metrics.as_ref().zip(settings.metrics.as_ref())
    else {
        return;
    };
    let last_round_trip = &Cell::default();
    let mut pusher = Pusher {
        settings,
        export,
        reader,
        transport,
        unsent: VecDeque::new(),
        last_round_trip,
        pushed_losses: 0,
        has_warned: false,
    };
    // An exit does not cancel a push in flight. Sending its deltas again could count them twice.
    let pushing = async {
        loop {
            let after_change = async {
                changed.notified().await;
                sleep(export.after_change.unwrap_or(export.interval)).await;
            };
            let is_last =
                closing.run_until_cancelled(timeout(export.interval, after_change)).await.is_none();
            if is_last {
                _ = timeout(SPANS_WAIT, live_ended.cancelled()).await;
            }
            pusher.push().await?;
            if is_last {
                return Ok(());
            }
        }
    };
    let answer_limit = || settings.collectors.closing.answer_limit(last_round_trip.get());
    let out_of_time = async {
        closing.cancelled().await;
        sleep(answer_limit()).await;
    };
    let pushed = tokio::select! {
        pushed = pushing => Some(pushed),
        () = out_of_time => None,
    };
    match pushed {
        Some(Err(MetricsUnsupported)) => return,
        Some(Ok(())) => {}
        // The collector may have got the request that was cut short.
        None => _ = pusher.unsent.pop_front(),
    }
    // Delivery may have found more spans lost, or have kept this thread too busy for the push above.
    live_ended.cancelled().await;
    if settings.health.lost() > pusher.pushed_losses {
        _ = timeout(answer_limit(), pusher.push()).await;
    }
}

impl<T: Transport> Pusher<'_, T> {
    async fn push(&mut self) -> Result<(), MetricsUnsupported> {
        let kept =
            if self.export.temporality == Temporality::Cumulative { 0 } else { MAX_UNSENT_DELTAS };
        self.unsent.drain(..self.unsent.len().saturating_sub(kept));
        let losses = self.settings.health.lost();
        self.unsent.extend(self.reader.request());
        while let Some(request) = self.unsent.front() {
            let began = Instant::now();
            match self.transport.send(request).await {
                Ok(answer) if answer.rejected > 0 => self.warn_once(&answer.reason),
                Ok(_) => self.last_round_trip.set(began.elapsed()),
                Err(error) if error.cause == Cause::Unsupported => {
                    // A collector that has accepted metrics before may accept them again.
                    let has_succeeded = !self.last_round_trip.get().is_zero();
                    return if has_succeeded { Ok(()) } else { Err(MetricsUnsupported) };
                }
                Err(error) if error.cause.is_retryable() => break,
                Err(error) => self.warn_once(&error.message),
            }
            self.unsent.pop_front();
        }
        self.pushed_losses = losses;
        Ok(())
    }

    /// Prints nothing if span export has failed too, because that has a notice of its own.
    fn warn_once(&mut self, reason: &str) {
        if self.settings.health.last_failure.lock().is_none()
            && !std::mem::replace(&mut self.has_warned, true)
        {
            warn!(
                "{} refused metrics: {reason}. OTEL_METRICS_EXPORTER=none turns them off.",
                self.export.collector.origin()
            );
        }
    }
}
