//! Collects what the `/api/` routes would answer, for the page's `snapshot.js` to serve from the file.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};
use toolspan_core::analysis::Replayed;
use toolspan_core::text::grouped;
use toolspan_store::feed::Feed;

use crate::report::Report;
use crate::report::call::RecordedOrder;
use crate::ui::detail::Detail;
use crate::ui::row_maker::RowMaker;

/// A browser must hold the whole file in memory.
const MAX_SPANS: usize = 20_000;
const MAX_BYTES: usize = 128 << 20;
const ADVICE: &str = "choose fewer, for example with --since, --session or --span";

pub struct Snapshot {
    maker: RowMaker,
    with_content: bool,
    /// Each call, with its place in the recorded order.
    calls: Vec<(RecordedOrder, Value)>,
    /// A number for each session's hash, which is too large for JavaScript.
    sessions: HashMap<u64, usize>,
    bytes: usize,
}

impl Snapshot {
    pub fn new(tool: Option<String>, with_content: bool) -> Self {
        Self {
            maker: RowMaker::new(tool),
            with_content,
            calls: Vec::new(),
            sessions: HashMap::new(),
            bytes: 0,
        }
    }

    pub fn spans(&self) -> usize {
        self.calls.len()
    }

    /// `replayed` is the event that the feed has just given, or a pending one if `is_open`.
    pub fn add(&mut self, feed: &Feed, replayed: &Replayed, is_open: bool) -> Result<()> {
        let Some(row) = self.maker.row(feed, replayed, is_open) else { return Ok(()) };
        let detail = Detail::of(&replayed.header, &replayed.event)
            .map(|it| if self.with_content { it } else { it.without_content(row.outcome) });
        let next = self.sessions.len();
        let entry = json!({
            "call": row.json(Timestamp::now()),
            "trace": row.trace,
            "session": self.sessions.entry(row.session).or_insert(next),
            "findings": row.finding_rows(),
            "detail": detail,
        });
        self.bytes += entry.to_string().len();
        ensure!(
            self.calls.len() < MAX_SPANS && self.bytes <= MAX_BYTES,
            "one page can hold {} spans and {} MiB; {ADVICE}",
            grouped(MAX_SPANS as u64),
            MAX_BYTES >> 20
        );
        self.calls.push((row.recorded_order(), entry));
        Ok(())
    }

    pub fn finish(mut self, report: &Report) -> Value {
        self.calls.sort_by_key(|(order, _)| *order);
        let mut data = json!({
            "exported": Timestamp::now(),
            "with_content": self.with_content,
            "report": report.to_json(),
        });
        data["calls"] = self.calls.into_iter().map(|(_, call)| call).collect();
        data
    }
}
