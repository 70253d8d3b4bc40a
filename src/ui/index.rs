//! Holds the rows and totals that the page can request, and updates them from the feed.

use std::collections::BTreeSet;
use std::mem::replace;

use indicatif::ProgressBar;
use jiff::Timestamp;
use serde::Serialize;
use toolspan_core::ids::SpanId;
use toolspan_store::feed::Feed;

use super::query::{Query, View};
use super::row::Row;
use super::row_maker::RowMaker;
use super::search::{SearchStatus, Searches};
use crate::report::{Report, Tally};

/// Beyond this many rows, the quarter that was read first is dropped from the list. Those calls
/// still count in the totals.
const MAX_ROWS: usize = 2_000_000;

pub struct Index {
    /// The finished rows in the order that they were read, followed by the pending rows.
    pub rows: Vec<Row>,
    pub status: Status,
    pub searches: Searches,
    view: View,
    finished: usize,
    /// The rows that the first read has given so far, while `rows` holds a preview in their place.
    behind_preview: Option<Vec<Row>>,
    tally: Tally,
    tool: Option<String>,
    progress: ProgressBar,
    maker: RowMaker,
}

#[derive(Clone, Default, Serialize)]
pub struct Status {
    /// This changes whenever anything else that the page shows changes.
    pub version: u64,
    /// The progress of the first read, from 0 to 1. It is `None` once that read is done.
    loading: Option<f64>,
    calls: usize,
    pending: usize,
    left_out: usize,
    findings: usize,
    servers: BTreeSet<String>,
    /// The files or folders that are being read.
    sources: Vec<String>,
    since: Option<Timestamp>,
    only_server: Option<String>,
    only_tool: Option<String>,
    only_user: Option<String>,
    only_client: Option<String>,
}

impl Index {
    pub fn new(feed: &Feed, tool: Option<String>) -> Self {
        let settings = &feed.settings;
        let store = if settings.paths.is_empty() { settings.store.as_ref() } else { None };
        let status = Status {
            loading: Some(0.0),
            sources: settings
                .paths
                .iter()
                .chain(store.map(|store| &store.0))
                .map(|path| path.display().to_string())
                .collect(),
            since: settings.since,
            only_server: settings.server.clone(),
            only_tool: tool.clone(),
            only_user: settings.caller.user.clone(),
            only_client: settings.caller.client.clone(),
            ..Status::default()
        };
        Self {
            rows: Vec::new(),
            view: View::default(),
            status,
            searches: Searches::new(settings),
            finished: 0,
            behind_preview: None,
            tally: Tally::new(settings),
            maker: RowMaker::new(tool.clone()),
            tool,
            progress: settings.progress.clone(),
        }
    }

    /// Lists the calls of `newest` until the first read is done. That read goes from old to new,
    /// because the totals depend on the order.
    pub fn preview(&mut self, mut newest: Feed) {
        while let Some(replayed) = newest.next() {
            let row = self.maker.row(&newest, &replayed, false);
            self.rows.extend(row);
        }
        let pending: Vec<_> =
            newest.pending().filter_map(|span| self.maker.row(&newest, &span, true)).collect();
        self.rows.extend(pending);
        self.behind_preview = (!self.rows.is_empty()).then(Vec::new);
        self.update_status(true, false);
    }

    /// Reads up to `limit` events, and returns whether the feed has no more.
    pub fn read(&mut self, feed: &mut Feed, limit: usize) -> bool {
        let preview = self.behind_preview.take().map(|rows| replace(&mut self.rows, rows));
        let mut pending = self.rows.split_off(self.finished);
        let mut count = 0;
        while count < limit
            && let Some(replayed) = feed.next_of_any_server()
        {
            count += 1;
            self.tally.add(&replayed.header, &replayed.event);
            if feed.wants(&replayed.header)
                && let Some(row) = self.maker.row(feed, &replayed, false)
            {
                pending.retain(|open| open.span != row.span);
                self.rows.push(row);
            }
        }
        if self.rows.len() > MAX_ROWS {
            self.status.left_out += self.rows.drain(..MAX_ROWS / 4).count();
        }
        let is_caught_up = count < limit;
        let mut has_changed = self.searches.collect() || count > 0 || self.status.loading.is_some();
        if is_caught_up {
            let now_pending: Vec<_> =
                feed.pending().filter_map(|span| self.maker.row(feed, &span, true)).collect();
            let state = |row: &Row| (row.span, row.outcome);
            has_changed |= !now_pending.iter().map(state).eq(pending.iter().map(state));
            pending = now_pending;
        }
        self.finished = self.rows.len();
        self.status.pending = pending.iter().filter(|row| row.outcome.is_none()).count();
        self.rows.append(&mut pending);
        if !is_caught_up {
            self.behind_preview = preview.map(|preview| replace(&mut self.rows, preview));
        }
        self.update_status(has_changed, is_caught_up);
        is_caught_up
    }

    pub fn find(&self, span: SpanId) -> Option<&Row> {
        self.rows.iter().rfind(|row| row.span == span)
    }

    /// Starts or polls the search for `text`.
    pub fn search_for(&mut self, text: &str) -> anyhow::Result<SearchStatus> {
        self.status.version += u64::from(self.searches.collect());
        let mut status = self.searches.poll(text)?;
        // A match is shown only once its row has been read.
        status.done &= self.status.loading.is_none();
        Ok(status)
    }

    /// The positions in `rows` of the rows that `query` finds, in its order.
    pub fn query(&mut self, query: Query) -> (&[Row], &[usize]) {
        let Self { rows, view, status, searches, .. } = self;
        let matches = searches.matches(query.grep());
        (rows, view.order(query, rows, status.version, matches))
    }

    pub fn report(&self) -> Report {
        self.tally.report(self.tool.as_deref())
    }

    fn update_status(&mut self, has_changed: bool, is_caught_up: bool) {
        let read =
            self.progress.position() as f64 / self.progress.length().unwrap_or(0).max(1) as f64;
        let status = &mut self.status;
        status.version += u64::from(has_changed);
        if status.loading.is_some() {
            status.loading = if is_caught_up { None } else { Some(read.min(1.0)) };
        }
        if status.servers.len() < self.maker.servers.len() {
            status.servers = self.maker.servers.clone();
        }
        status.calls = self.rows.len();
        status.findings = self.tally.count_findings(self.tool.as_deref());
    }
}
