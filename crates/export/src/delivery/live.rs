//! Sends this process's own spans, in order, and then again those that the collector refused.
//!
//! The acknowledged position never passes a span that still has to be sent.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use log::warn;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use toolspan_core::record::EventOffset;
use toolspan_core::text::counted;
use toolspan_store::progress::{OffsetRange, Progress};
use toolspan_store::replay::events_after;

use super::backlog::{Backlog, FIRST_RESEND_WAIT, MAX_RESEND_WAIT, Unsent};
use super::outbox::Outbox;
use super::retrying::{RetryingExporter, SpanCounts};
use super::settings::DeliverySettings;
use crate::otlp::Transport;
use crate::otlp::batch::{SpanBatch, SpanRequest, encode};

/// A batch failed while the process was exiting, so the rest is left for a later process.
struct GaveUp;

/// A batch that was sent. If the collector did not answer for its spans, it comes back as the error.
type Answer = Result<(), Unsent>;

struct LiveDelivery<'a, T> {
    settings: &'a DeliverySettings,
    exporter: &'a RetryingExporter<T>,
    outbox: &'a Outbox,
    closing: &'a CancellationToken,
    /// The offset of the last span that was taken from the outbox.
    taken: Cell<EventOffset>,
    /// The spans that were exported or dropped. The recording stores the same.
    progress: RefCell<Progress>,
    backlog: Backlog,
    /// When the backlog is next sent, if it holds anything.
    resend_at: Instant,
    resend_wait: Duration,
    has_reported_loss: bool,
}

pub async fn deliver(
    settings: &DeliverySettings,
    exporter: &RetryingExporter<impl Transport>,
    outbox: &Outbox,
    closing: &CancellationToken,
) {
    let mut live = LiveDelivery {
        settings,
        exporter,
        outbox,
        closing,
        taken: Cell::default(),
        progress: RefCell::default(),
        backlog: Backlog::default(),
        resend_at: Instant::now(),
        resend_wait: FIRST_RESEND_WAIT,
        has_reported_loss: false,
    };
    loop {
        tokio::select! {
            biased;
            () = closing.cancelled() => {}
            () = wait_for_batch(settings, outbox) => {}
            () = sleep_until(live.resend_at), if !live.backlog.is_empty() => {}
        }
        let is_last = closing.is_cancelled();
        if live.send_waiting().await.is_err() {
            return;
        }
        if is_last {
            return live.acknowledge(live.take_through(EventOffset::END));
        }
    }
}

/// Waits for a span, and then for a full batch or the end of the batch delay.
async fn wait_for_batch(settings: &DeliverySettings, outbox: &Outbox) {
    let until_outbox_has = async |spans| {
        while outbox.len() < spans {
            outbox.filled.notified().await;
        }
    };
    until_outbox_has(1).await;
    _ = tokio::time::timeout(
        settings.collectors.batch_delay,
        until_outbox_has(settings.collectors.batch_spans),
    )
    .await;
}

impl<T: Transport> LiveDelivery<'_, T> {
    async fn send_waiting(&mut self) -> Result<(), GaveUp> {
        loop {
            if let Some(evicted) = self.outbox.take_evicted() {
                let range = self.take_through(evicted.through);
                let answer = self.read_back(range, evicted.count).await;
                self.handle_answers([answer])?;
            }
            let answers = self.send_next().await;
            self.handle_answers(answers.into_iter().flatten())?;
            let is_closing = self.closing.is_cancelled();
            let min_spans = if is_closing { 1 } else { self.settings.collectors.batch_spans };
            let has_more = self.outbox.len() >= min_spans;
            // An exit gives the backlog a last try, after the spans that have had none.
            let is_due = if is_closing { !has_more } else { self.resend_at <= Instant::now() };
            if is_due {
                self.send_backlog().await;
            }
            if !has_more {
                return Ok(());
            }
        }
    }

    /// Sends the next batch. If the process begins to exit meanwhile, one more batch is sent at once,
    /// because a slow collector may not answer the first one in time.
    async fn send_next(&self) -> [Option<Answer>; 2] {
        let next = async || {
            let batch = SpanBatch::fill(
                std::iter::from_fn(|| self.outbox.next()),
                self.settings.collectors.batch_spans,
            )?;
            Some(self.send(self.take_through(batch.through), batch.request).await)
        };
        let answered = CancellationToken::new();
        let first = async {
            let _guard = answered.drop_guard_ref();
            next().await
        };
        let last = async {
            answered.run_until_cancelled(self.closing.cancelled()).await?;
            next().await
        };
        tokio::join!(biased; first, last).into()
    }

    /// Deals with the answers to batches that were sent for the first time.
    fn handle_answers(&mut self, answers: impl IntoIterator<Item = Answer>) -> Result<(), GaveUp> {
        for answer in answers {
            match answer {
                Ok(()) => self.resend_at = Instant::now(),
                Err(_) if self.closing.is_cancelled() => return Err(GaveUp),
                Err(unsent) => self.keep(unsent),
            }
        }
        Ok(())
    }

    /// Sends the backlog until it is empty, or until the collector refuses a batch.
    async fn send_backlog(&mut self) {
        while let Some(Unsent { range, spans, request }) = self.backlog.pop() {
            let answer = match request {
                Some(request) => self.send(range, request).await,
                None => self.read_back(range, spans).await,
            };
            if let Err(unsent) = answer {
                self.resend_wait = (2 * self.resend_wait).min(MAX_RESEND_WAIT);
                return self.keep(unsent);
            }
            self.resend_wait = FIRST_RESEND_WAIT;
        }
    }

    fn keep(&mut self, unsent: Unsent) {
        self.backlog.push(unsent, self.settings.collectors.batch_spans);
        self.resend_at = Instant::now() + self.resend_wait;
    }

    async fn send(&self, range: OffsetRange, request: SpanRequest) -> Answer {
        let announce_new_spans = async {
            loop {
                self.outbox.filled.notified().await;
                self.exporter.new_spans.notify_one();
            }
        };
        let answer = tokio::select! {
            answer = self.exporter.export(request.clone()) => answer,
            never = announce_new_spans => never,
        };
        let Ok(SpanCounts { exported, rejected }) = answer else {
            return Err(Unsent {
                range,
                spans: request.count_spans() as u64,
                request: Some(request),
            });
        };
        self.settings.health.exported.add(exported);
        self.settings.health.dropped.add(rejected);
        self.settings.health.rejected.add(rejected);
        self.acknowledge(range);
        Ok(())
    }

    /// Reads so many `spans` back from the recording and sends them. Those that it cannot find count as
    /// dropped.
    async fn read_back(&mut self, mut range: OffsetRange, mut spans: u64) -> Answer {
        if let Some((_, recording)) = &self.settings.stored {
            let through = range.through;
            let mut found = events_after(recording, range.after, false)
                .take_while(|replayed| replayed.offset <= through)
                .filter_map(encode)
                .fuse();
            while let Some(batch) =
                SpanBatch::fill(&mut found, self.settings.collectors.batch_spans)
            {
                let part = OffsetRange { through: batch.through, ..range };
                spans = spans.saturating_sub(batch.spans as u64);
                range.after = batch.through;
                if let Err(refused) = self.send(part, batch.request).await {
                    if range.after < range.through {
                        self.keep(Unsent { range, spans, request: None });
                    } else {
                        self.count_as_lost(spans);
                    }
                    return Err(refused);
                }
            }
        }
        self.count_as_lost(spans);
        self.acknowledge(range);
        Ok(())
    }

    fn count_as_lost(&mut self, spans: u64) {
        self.settings.health.dropped.add(spans);
        if spans > 0 && !std::mem::replace(&mut self.has_reported_loss, true) {
            let spans = counted(spans, "unsent span");
            warn!("dropped {spans} that neither memory nor a recording could hold");
        }
    }

    /// Gives the range from the last span that was taken from the outbox to the one at `through`.
    fn take_through(&self, through: EventOffset) -> OffsetRange {
        OffsetRange { after: self.taken.replace(through), through }
    }

    fn acknowledge(&self, range: OffsetRange) {
        let mut progress = self.progress.borrow_mut();
        progress.add(range);
        if let Some((_, recording)) = &self.settings.stored {
            _ = progress.save(recording);
        }
    }
}
