//! Groups repeated findings into one row each.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use toolspan_core::event::{Finding, FindingKind, Problem};
use toolspan_core::ids::SpanId;
use toolspan_core::text::counted;

/// Beyond this many groups, new findings are grouped only by server and problem.
pub const MAX_GROUPS: usize = 1000;

#[derive(Default)]
pub struct Findings(BTreeMap<Group, FindingRow>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    kind: FindingKind,
    server: String,
    subject: Option<String>,
    advice: &'static str,
}

#[derive(Clone, Serialize)]
pub struct FindingRow {
    pub kind: FindingKind,
    pub server: String,
    pub tool: Option<String>,
    /// The evidence of the worst finding in the group. If several are as bad, it is the latest
    /// one's.
    pub message: String,
    pub advice: &'static str,
    pub inferred: bool,
    pub count: u64,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    /// The call that `message` is about.
    pub span_id: Option<SpanId>,
    #[serde(skip)]
    rank: (u64, Timestamp),
}

impl FindingRow {
    pub fn new(server: &str, finding: &Finding) -> Self {
        Self {
            kind: finding.problem.kind(),
            server: server.into(),
            tool: finding.tool.clone(),
            message: finding.evidence.clone(),
            advice: finding.problem.advice(),
            inferred: finding.problem.is_inferred(),
            count: 1,
            first_seen: finding.time,
            last_seen: finding.time,
            span_id: finding.span,
            rank: (finding.problem.size(), finding.time),
        }
    }

    /// Makes a large result's finding speak of what the model was sent. `sent` has the results that a host cut.
    pub fn note_cut(&mut self, sent: &BTreeMap<SpanId, u64>) {
        if let (FindingKind::LargeResult, Some(tokens)) =
            (self.kind, self.span_id.and_then(|span| sent.get(&span)))
        {
            let (tool, returned) =
                (self.tool.as_deref().unwrap_or("a tool"), counted(self.rank.0, "token"));
            self.message = format!(
                "the model was sent {} of {tool}'s result of {returned}, because the host cut it or moved it to a file",
                counted(*tokens, "token")
            );
            self.advice =
                "Return less, by paging or filtering, since the model did not get the rest.";
        }
    }

    fn add(&mut self, other: Self) {
        let count = self.count + other.count;
        let first_seen = self.first_seen.min(other.first_seen);
        let last_seen = self.last_seen.max(other.last_seen);
        if other.rank >= self.rank {
            *self = other;
        }
        self.count = count;
        self.first_seen = first_seen;
        self.last_seen = last_seen;
    }
}

impl Findings {
    pub fn add(&mut self, server: &str, finding: &Finding) {
        let row = FindingRow::new(server, finding);
        let subject = match finding.problem {
            Problem::UndeclaredCapability => Some(row.message.clone()),
            _ => row.tool.clone(),
        };
        let mut group =
            Group { kind: row.kind, server: server.into(), subject, advice: row.advice };
        if self.0.len() >= MAX_GROUPS && !self.0.contains_key(&group) {
            group.subject = None;
        }
        match self.0.get_mut(&group) {
            Some(gathered) => gathered.add(row),
            None => _ = self.0.insert(group, row),
        }
    }

    /// Returns the rows, with the most serious kind first.
    pub fn rows(&self) -> impl Iterator<Item = &FindingRow> {
        self.0.values()
    }
}
