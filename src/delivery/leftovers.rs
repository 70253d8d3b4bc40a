//! Delivers what dead runs left unsent for the same collector.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{Courier, Settings, encode};
use crate::digest::Digest;
use crate::otel::batch::Batch;
use crate::otel::transport::{Refusal, Refused};
use crate::recording::record::Position;
use crate::recording::store::{RunFolder, Store};
use crate::replay::{events_after, header_of};

const MAX_AGE: Duration = Duration::from_secs(24 * 3600);

/// Looks each time the collector is reached, until this run's own delivery has `ended`.
pub async fn deliver(settings: &Settings, courier: &Courier, ended: &CancellationToken) {
    let Some(((store, own), destination)) =
        settings.stored.as_ref().zip(settings.header.destination)
    else {
        return;
    };
    loop {
        tokio::select! {
            biased;
            () = courier.reached.notified() => {}
            () = ended.cancelled() => return,
        }
        // Newest first: the run that someone is looking for is likeliest the last.
        for run in store.runs().iter().rev().filter(|run| *run != own) {
            let lock = is_owed(run, destination).then(|| run.claim()).flatten();
            let delivered = match &lock {
                Some(_) => deliver_run(run, courier, settings.collectors.batch_spans).await,
                None => Ok(()),
            };
            // A collector that denies one run's data may well take the next's.
            if delivered.is_err_and(|it| it.kind != Refused::Denied || ended.is_cancelled()) {
                break;
            }
            tokio::task::yield_now().await;
        }
    }
}

pub fn finished_and_owed(store: &Store, destination: Digest) -> Vec<RunFolder> {
    store.runs().into_iter().filter(|run| is_owed(run, destination) && run.is_over()).collect()
}

/// Whether the run has spans for `destination` that are recent enough to be sent unasked.
pub fn is_owed(run: &RunFolder, destination: Digest) -> bool {
    run.sent() != Position::END
        && run.segments().last().is_some_and(|segment| segment.age() < MAX_AGE)
        && header_of(run).is_some_and(|header| header.destination == Some(destination))
}

async fn deliver_run(
    run: &RunFolder,
    courier: &Courier,
    batch_spans: usize,
) -> Result<(), Refusal> {
    let mut spans = events_after(run, run.sent(), true).filter_map(encode).fuse();
    while let Some(batch) = Batch::fill(&mut spans, batch_spans) {
        courier.carry(batch.request).await?;
        _ = run.set_sent(batch.through);
    }
    _ = run.set_sent(Position::END);
    Ok(())
}
