//! One call as a line of text, or as a JSON object.

use console::{Alignment, measure_text_width, pad_str};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use toolspan_core::analysis::Replayed;
use toolspan_core::event::{Event, FindingKind};
use toolspan_core::ids::{SpanId, TraceId};
use toolspan_core::text::{clip, duration, grouped, printable};

use crate::report::call::{CallKind, CallSummary};

/// The most of an error, or of a name, that a row holds.
const MAX_TEXT_BYTES: usize = 500;
/// A longer cell does not widen its column for the other rows.
const MAX_COLUMN_WIDTH: usize = 40;
const HEADINGS: [&str; 8] =
    ["ID", "STARTED", "SERVER", "CALL", "OUTCOME", "TOOK", "TOKENS IN", "TOKENS OUT"];
/// The columns from this one on hold numbers.
const FIRST_NUMBER: usize = 5;

#[derive(Serialize)]
pub struct CallRow {
    pub span_id: SpanId,
    pub trace_id: TraceId,
    pub parent_span_id: Option<SpanId>,
    pub kind: CallKind,
    pub server: String,
    pub name: String,
    pub tool: Option<String>,
    pub outcome: &'static str,
    pub started: Timestamp,
    /// For a pending call, this is the time so far.
    pub duration_ms: Option<f64>,
    pub tokens_in: Option<u64>,
    pub tokens_out: Option<u64>,
    /// Whether the token counts come from samples or from a heuristic.
    pub tokens_rough: bool,
    /// Whether they are lower bounds, because some of a run's model calls had no usage.
    pub tokens_at_least: bool,
    #[serde(skip)]
    pub token_mark: &'static str,
    pub user: Option<String>,
    pub client: Option<String>,
    pub error: Option<String>,
    pub logged_error: Option<String>,
    pub findings: Vec<FindingKind>,
    /// The text around what a search found.
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<String>,
}

impl CallRow {
    /// `is_open` says whether the feed gave the call as a pending one.
    pub fn new(
        Replayed { header, event, .. }: &Replayed,
        call: &CallSummary,
        is_open: bool,
    ) -> Self {
        let is_pending = is_open && call.is_unfinished();
        let end = if is_pending { Timestamp::now() } else { call.end };
        let own = &call.position.own;
        let clipped = |text: &str| clip(text, MAX_TEXT_BYTES).into_owned();
        let (tool, error) = match event {
            Event::Operation(operation) => {
                (operation.request().tool.as_deref(), call.reason.map(clipped))
            }
            Event::Tool(_) => (call.target, call.reason.map(clipped)),
            Event::ServerFailed(failure) => (None, Some(clipped(&failure.describe()))),
            _ => (None, call.reason.map(clipped)),
        };
        Self {
            span_id: own.span,
            trace_id: own.trace,
            parent_span_id: call.position.parent,
            kind: call.kind,
            server: header.server.clone(),
            name: clipped(&call.name()),
            tool: tool.map(Into::into),
            outcome: if is_pending { "pending" } else { call.outcome.name() },
            started: call.start,
            duration_ms: call.seconds_until(end).map(|seconds| (seconds * 1e6).round() / 1e3),
            tokens_in: call.tokens_in,
            tokens_out: call.tokens_out,
            tokens_rough: call.is_rough,
            tokens_at_least: call.is_lower_bound,
            token_mark: call.token_mark(),
            user: call.user.map(Into::into),
            client: call.client.map(Into::into),
            error,
            logged_error: call.logged_error().as_deref().map(clipped),
            findings: event.own_findings().map(|finding| finding.problem.kind()).collect(),
            excerpt: None,
        }
    }

    /// The row's text under each of the headings.
    pub fn cells(&self, zone: &TimeZone) -> [String; 8] {
        let mark = self.token_mark;
        let tokens =
            |count: Option<u64>| count.map_or("-".into(), |it| format!("{mark}{}", grouped(it)));
        [
            self.span_id.to_string(),
            zone.to_datetime(self.started).strftime("%F %T%.3f").to_string(),
            printable(&self.server),
            printable(&self.name),
            self.outcome.into(),
            self.duration_ms.map_or("-".into(), |millis| duration(millis / 1e3)),
            tokens(self.tokens_in),
            tokens(self.tokens_out),
        ]
    }

    /// What follows the cells on the row's line.
    fn remarks(&self) -> impl Iterator<Item = String> {
        let user = self.user.as_ref().map(|user| format!("by {user}"));
        let is_in_error =
            |excerpt: &str| self.error.as_ref().is_some_and(|it| it.contains(excerpt));
        let excerpt = self.excerpt.as_ref().filter(|excerpt| !is_in_error(excerpt));
        let excerpt = excerpt.map(|excerpt| format!("match: {excerpt}"));
        let remarks = [user, self.error.clone(), self.logged_error.clone(), excerpt];
        remarks.into_iter().flatten().map(|remark| printable(&remark))
    }
}

/// Gives a line of headings, and then one line for each row.
pub fn table(rows: &[CallRow]) -> String {
    let zone = TimeZone::system();
    let mut lines = vec![(HEADINGS.map(String::from), Vec::new())];
    lines.extend(rows.iter().map(|row| (row.cells(&zone), row.remarks().collect())));
    let widths: [_; 8] = std::array::from_fn(|column| {
        let widths = lines.iter().map(|(cells, _)| measure_text_width(&cells[column]));
        widths.max().unwrap_or(0).min(MAX_COLUMN_WIDTH)
    });
    let line = |(cells, remarks): ([String; 8], Vec<String>)| {
        let padded = cells.iter().enumerate().map(|(column, cell)| {
            let side = if column < FIRST_NUMBER { Alignment::Left } else { Alignment::Right };
            pad_str(cell, widths[column], side, None).into_owned()
        });
        Vec::from_iter(padded.chain(remarks)).join("  ")
    };
    Vec::from_iter(lines.into_iter().map(line)).join("\n")
}
