//! The part of each span that stays in memory: enough to list, sort and draw it.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use toolspan_core::event::{Finding, FindingKind, Outcome};
use toolspan_core::ids::{SpanId, TraceId};
use toolspan_store::feed::Bookmark;

use super::marks::Marks;
use crate::report::call::CallKind;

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
    pub is_rough: bool,
    pub marks: Marks,
    pub findings: Box<[Finding]>,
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
    rough: bool,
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
    /// Sorts rows into the order in which they were recorded. Messages that came in one write have the same
    /// time, and a run starts with the same record as its first model call.
    pub fn recorded_order(&self) -> (i64, u64, bool) {
        (self.start_micros, self.seq, self.label.kind != CallKind::Agent)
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
            rough: self.is_rough,
            marks: self.marks,
            findings: self.findings.iter().map(|finding| finding.problem.kind()).collect(),
        }
    }
}
