//! The part of each span that stays in memory: enough to list, sort and draw it.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use toolspan_core::event::{Finding, FindingKind, Outcome};
use toolspan_core::ids::{SpanId, TraceId};
use toolspan_store::feed::Bookmark;

use crate::calls::pairs::Half;
use crate::report::call::{CallKind, RecordedOrder};
use crate::report::findings::FindingRow;

pub struct Row {
    pub label: Arc<Label>,
    pub bookmark: Arc<Bookmark>,
    pub seq: u64,
    pub trace: TraceId,
    pub span: SpanId,
    pub parent: Option<SpanId>,
    /// A hash of its session's id.
    pub session: u64,
    pub start_micros: i64,
    /// This is `None` while the call is pending.
    pub outcome: Option<Outcome>,
    pub millis: Option<f32>,
    pub tokens_in: Option<u32>,
    pub tokens_out: Option<u32>,
    pub marks: Marks,
    pub findings: Box<[Finding]>,
}

/// What a row says about a span beyond its figures.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Marks {
    /// The turn of an agent's model call.
    pub turn: Option<u32>,
    pub side_call: bool,
    /// Whether its tokens come from samples or from a heuristic.
    pub rough: bool,
    /// Whether its tokens are lower bounds.
    pub at_least: bool,
    /// Whether the result was too large to count.
    pub uncounted: bool,
}

/// The texts that many rows have in common. They are stored once, to save memory.
pub struct Label {
    pub kind: CallKind,
    pub server: String,
    pub name: String,
    pub user: Option<String>,
    pub client: Option<String>,
    /// The text that a search looks in, in lower case.
    pub words: String,
}

#[derive(Serialize)]
pub struct RowJson<'a> {
    id: SpanId,
    parent: Option<SpanId>,
    kind: CallKind,
    server: &'a str,
    name: &'a str,
    user: Option<&'a str>,
    client: Option<&'a str>,
    /// The start, in milliseconds since 1970.
    start: f64,
    /// The duration in milliseconds.
    duration: Option<f64>,
    outcome: &'static str,
    tokens_in: Option<u32>,
    tokens_out: Option<u32>,
    #[serde(flatten)]
    marks: Marks,
    findings: Vec<FindingKind>,
}

impl Label {
    /// The tool's name, if this is a call to one.
    pub fn tool(&self) -> Option<&str> {
        match self.kind {
            CallKind::Tool => Some(&self.name),
            CallKind::Task | CallKind::ModelTool => Some(self.name.split_once(' ')?.1),
            _ => None,
        }
    }
}

impl Row {
    pub fn recorded_order(&self) -> RecordedOrder {
        RecordedOrder::new(self.start_micros, self.seq, self.label.kind)
    }

    pub fn has_failed(&self) -> bool {
        self.outcome.is_some_and(Outcome::is_failure)
    }

    pub fn half(&self) -> Half {
        Half {
            kind: self.label.kind,
            span: self.span,
            parent: self.parent,
            has_failed: self.has_failed(),
            has_findings: !self.findings.is_empty(),
        }
    }

    pub fn finding_rows(&self) -> Vec<FindingRow> {
        self.findings.iter().map(|finding| FindingRow::new(&self.label.server, finding)).collect()
    }

    pub fn state(&self) -> &'static str {
        self.outcome.map_or("pending", Outcome::name)
    }

    /// Returns the duration in milliseconds. For a pending span, it is the time so far.
    pub fn duration(&self, now: Timestamp) -> Option<f64> {
        let micros_so_far = now.as_microsecond() - self.start_micros;
        match self.outcome {
            Some(_) => self.millis.map(f64::from),
            None => (micros_so_far >= 0).then(|| micros_so_far as f64 / 1e3),
        }
    }

    pub fn json(&self, now: Timestamp) -> RowJson<'_> {
        RowJson {
            id: self.span,
            parent: self.parent,
            kind: self.label.kind,
            server: &self.label.server,
            name: &self.label.name,
            user: self.label.user.as_deref(),
            client: self.label.client.as_deref(),
            start: self.start_micros as f64 / 1e3,
            duration: self.duration(now),
            outcome: self.state(),
            tokens_in: self.tokens_in,
            tokens_out: self.tokens_out,
            marks: self.marks,
            findings: self.findings.iter().map(|finding| finding.problem.kind()).collect(),
        }
    }
}
