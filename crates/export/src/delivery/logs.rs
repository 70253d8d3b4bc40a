//! Sends a server's logs from a queue in memory. Unlike a span, a record that is lost is never sent later.

use std::collections::VecDeque;
use std::time::Duration;

use log::warn;
use opentelemetry_proto::tonic::logs::v1::LogRecord;
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use toolspan_core::event::log::ExportedLog;

use super::settings::DeliverySettings;
use crate::health::Health;
use crate::otlp::{Transport, logs};

/// The most that the waiting records take. Beyond it, new ones are dropped.
const MAX_QUEUED_BYTES: usize = 8 << 20;
/// What a record takes in memory, besides its text.
const RECORD_BYTES: usize = 512;
const MAX_BATCH_BYTES: usize = 1 << 20;
/// The wait before a batch is sent again, unless the collector names one.
const RETRY_WAIT: Duration = Duration::from_secs(2);
const MAX_RETRY_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct LogQueue {
    waiting: Mutex<Waiting>,
    arrived: Notify,
}

#[derive(Default)]
struct Waiting {
    records: VecDeque<LogRecord>,
    bytes: usize,
}

impl LogQueue {
    pub fn put(&self, entries: Vec<ExportedLog>, health: &Health) {
        health.logs_made.add(entries.len() as u64);
        for record in entries.into_iter().map(logs::record) {
            let mut waiting = self.waiting.lock();
            if waiting.bytes < MAX_QUEUED_BYTES {
                waiting.bytes += weight(&record);
                waiting.records.push_back(record);
                self.arrived.notify_one();
            } else {
                health.logs_dropped.add(1);
            }
        }
    }

    fn take_batch(&self) -> Option<Vec<LogRecord>> {
        let mut waiting = self.waiting.lock();
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < MAX_BATCH_BYTES
            && let Some(record) = waiting.records.pop_front()
        {
            bytes += weight(&record);
            batch.push(record);
        }
        waiting.bytes -= bytes;
        (!batch.is_empty()).then_some(batch)
    }
}

fn weight(record: &LogRecord) -> usize {
    RECORD_BYTES + record.body.as_ref().map_or(0, Message::encoded_len)
}

/// Runs until the queue is empty after `closing`, or until the collector has then been silent for too long.
pub async fn deliver(
    settings: &DeliverySettings,
    transport: impl Transport,
    queue: &LogQueue,
    closing: &CancellationToken,
) {
    let DeliverySettings { collectors, header, health, .. } = settings;
    let mut has_warned = false;
    loop {
        let Some(batch) = queue.take_batch() else {
            if closing.is_cancelled() {
                return;
            }
            let next_batch = async {
                queue.arrived.notified().await;
                sleep(collectors.batch_delay).await;
            };
            closing.run_until_cancelled(next_batch).await;
            continue;
        };
        let (count, request) = (batch.len(), logs::request(header, batch));
        let (rejected, reason) = loop {
            let out_of_time = async {
                closing.cancelled().await;
                sleep(collectors.closing.silence).await;
            };
            let sent = tokio::select! {
                sent = transport.send(&request) => sent,
                () = out_of_time => return,
            };
            match sent {
                Ok(answer) => break (answer.rejected.min(count), answer.reason),
                Err(error) if !error.cause.is_retryable() => break (count, error.message),
                Err(_) if closing.is_cancelled() => return,
                Err(error) => {
                    let wait = error.cause.retry_after().unwrap_or(RETRY_WAIT).min(MAX_RETRY_WAIT);
                    closing.run_until_cancelled(sleep(wait)).await;
                }
            }
        };
        health.logs_exported.add((count - rejected) as u64);
        health.logs_dropped.add(rejected as u64);
        if rejected > 0 && !std::mem::replace(&mut has_warned, true) {
            warn!("{} refused logs: {reason}", transport.collector().origin());
        }
    }
}
