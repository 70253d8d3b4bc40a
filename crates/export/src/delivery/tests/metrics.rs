//! When metrics are pushed, and which failed pushes are sent again.

use std::time::Duration;

use opentelemetry_sdk::metrics::Temporality::{self, Cumulative, Delta};
use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::support::Reply::*;
use super::support::*;
use crate::delivery::metrics::push;
use crate::metrics::meter;
use crate::otlp::{Cause, MetricsExport};

/// Pushes every 10 s, and 1 s after a change. The only change is at the start.
async fn push_until(
    exit: Duration,
    temporality: Temporality,
    script: impl IntoIterator<Item = Reply>,
) -> FakeCollector {
    push_losses_until(exit, temporality, 0, script).await
}

async fn push_losses_until(
    exit: Duration,
    temporality: Temporality,
    unread_calls: u64,
    script: impl IntoIterator<Item = Reply>,
) -> FakeCollector {
    let (folder, collector) = (StateFolder::new(), FakeCollector::new(script));
    let mut settings = folder.settings(&folder.record(0..0));
    settings.metrics = meter::start(&settings.header, Some(temporality), None).unwrap().push;
    settings.collectors.metrics = Some(MetricsExport {
        collector: collector.settings.clone(),
        temporality,
        interval: secs(10),
        after_change: Some(secs(1)),
    });
    let (changed, closing) = (Notify::new(), CancellationToken::new());
    changed.notify_one();
    let exiting = async {
        sleep(exit).await;
        settings.health.unread.add(unread_calls);
        closing.cancel();
    };
    tokio::join!(push(&settings, &collector, &changed, &closing, &closing), exiting);
    collector
}

#[tokio::test(start_paused = true)]
async fn metrics_are_pushed_after_a_change_on_the_interval_and_at_exit() {
    let collector = push_until(secs(25), Cumulative, [Accept]).await;
    assert_eq!(collector.times(), [1, 11, 21, 25].map(secs));
}

#[tokio::test(start_paused = true)]
async fn up_to_32_failed_deltas_are_sent_again_but_no_cumulative_push_is() {
    for (temporality, sent_again) in [(Delta, 32), (Cumulative, 0)] {
        let script = [Fail(BUSY); 40].into_iter().chain([Accept]);
        let collector = push_until(secs(395), temporality, script).await;
        assert_eq!(collector.times()[40..], vec![secs(395); sent_again + 1]);
    }
}

#[tokio::test(start_paused = true)]
async fn pushing_stops_only_if_the_collector_has_never_accepted_metrics() {
    let unsupported = Fail(Cause::Unsupported);
    assert_eq!(push_until(secs(25), Cumulative, [unsupported]).await.times().len(), 1);
    let collector = push_until(secs(25), Cumulative, [AcceptAfter(ms(5)), unsupported]).await;
    assert_eq!(collector.times().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_hung_collector_delays_an_exit_only_by_the_silence_limit() {
    assert_eq!(push_until(secs(5), Delta, [Hang]).await.elapsed(), secs(5) + WRAPPER.silence);
}

#[tokio::test(start_paused = true)]
async fn a_count_of_lost_calls_is_pushed_again_only_if_its_push_ran_out_of_time() {
    let pushes =
        async |script: [Reply; 3]| push_losses_until(secs(5), Cumulative, 7, script).await.times();
    assert_eq!(pushes([Accept; 3]).await, [1, 5].map(secs));
    assert_eq!(pushes([Accept, Hang, Accept]).await, [secs(1), secs(5), secs(5) + WRAPPER.silence]);
}
