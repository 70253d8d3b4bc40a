//! Searches and sorts the rows.

use std::cmp::Reverse;
use std::collections::HashSet;

use jiff::Timestamp;
use serde::Deserialize;
use toolspan_core::ids::{SpanId, TraceId};

use super::row::Row;
use crate::calls::pairs::Pairs;
use crate::report::call::CallKind;

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Query {
    /// The search words. A row must have every word, except that it must not have a word that
    /// starts with `-`.
    q: String,
    /// Keeps the rows that the search for this text has matched so far, besides those that have the words of `q`.
    grep: String,
    server: Option<String>,
    user: Option<String>,
    client: Option<String>,
    /// A tool's exact name. With `finding`, it is the tool that the finding is about.
    tool: Option<String>,
    /// A kind of finding.
    finding: Option<String>,
    /// Whether a model's tool call is left out if the MCP call that carried it out is listed.
    merge_pairs: bool,
    only: Only,
    sort: Sort,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Only {
    #[default]
    All,
    Tools,
    Models,
    Failed,
    Pending,
    Findings,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Sort {
    #[default]
    Start,
    Duration,
    TokensIn,
    TokensOut,
}

/// Caches the last query's result, since the page repeats the query as it scrolls.
#[derive(Default)]
pub struct View {
    /// The query that `order` answers, and the version of the rows that it ran on.
    key: Option<(Query, u64)>,
    order: Vec<usize>,
}

struct Term {
    word: String,
    is_wanted: bool,
    span: Option<SpanId>,
    trace: Option<TraceId>,
}

impl View {
    /// Returns the indexes of the rows that `query` finds. `version` must change whenever `rows`
    /// or `matches` do. Those are the calls in whose bodies the query's `grep` has been found.
    pub fn order(
        &mut self,
        query: Query,
        rows: &[Row],
        version: u64,
        matches: Option<&HashSet<SpanId>>,
    ) -> &[usize] {
        let key = (query, version);
        if self.key.as_ref() != Some(&key) {
            self.order = key.0.run(rows, matches);
            self.key = Some(key);
        }
        &self.order
    }
}

impl Query {
    pub fn grep(&self) -> &str {
        &self.grep
    }

    fn run(&self, rows: &[Row], matches: Option<&HashSet<SpanId>>) -> Vec<usize> {
        let (wanted, unwanted): (Vec<_>, Vec<_>) = self
            .q
            .to_lowercase()
            .split_whitespace()
            .filter(|word| *word != "-")
            .map(Term::new)
            .partition(|term| term.is_wanted);
        let is_wanted = |row: &Row| match &wanted[..] {
            _ if matches.is_some_and(|spans| spans.contains(&row.span)) => true,
            [] => self.grep.is_empty(),
            terms => terms.iter().all(|term| term.is_in(row)),
        };
        let is_found = |row: &Row| {
            self.only.keeps(row)
                && self.server.as_ref().is_none_or(|server| *server == row.label.server)
                && (self.user.is_none() || self.user == row.label.user)
                && (self.client.is_none() || self.client == row.label.client)
                && self.is_about(row)
                && !unwanted.iter().any(|term| term.is_in(row))
                && is_wanted(row)
        };
        let now = Timestamp::now();
        let key = |row: &Row| match self.sort {
            Sort::Start => Reverse(-row.start_micros),
            Sort::Duration => Reverse(row.duration(now).map_or(-1, |millis| (millis * 1e3) as i64)),
            Sort::TokensIn => Reverse(row.tokens_in.map_or(-1, i64::from)),
            Sort::TokensOut => Reverse(row.tokens_out.map_or(-1, i64::from)),
        };
        let mut found: Vec<_> = rows
            .iter()
            .enumerate()
            .filter(|(_, row)| is_found(row))
            .map(|(at, row)| (key(row), at))
            .collect();
        found.sort_by(|(first_key, first), (second_key, second)| {
            let recorded = || rows[*first].recorded_order().cmp(&rows[*second].recorded_order());
            first_key.cmp(second_key).then_with(recorded)
        });
        let mut order = Vec::from_iter(found.into_iter().map(|(_, at)| at));
        if self.merge_pairs {
            let mut pairs = Pairs::default();
            order.iter().for_each(|at| pairs.add(rows[*at].half()));
            order.retain(|at| !pairs.repeats(rows[*at].half()));
        }
        order
    }

    fn is_about(&self, row: &Row) -> bool {
        let is_tool = |tool: Option<&str>| self.tool.is_none() || self.tool.as_deref() == tool;
        match &self.finding {
            Some(kind) => (row.findings.iter())
                .any(|it| it.problem.kind().name() == kind && is_tool(it.tool.as_deref())),
            None => is_tool(row.label.tool()),
        }
    }
}

impl Only {
    fn keeps(self, row: &Row) -> bool {
        match self {
            Self::All => true,
            Self::Tools => {
                matches!(row.label.kind, CallKind::Tool | CallKind::Task | CallKind::ModelTool)
            }
            Self::Models => matches!(row.label.kind, CallKind::Model | CallKind::Agent),
            Self::Failed => row.has_failed(),
            Self::Pending => row.outcome.is_none(),
            Self::Findings => !row.findings.is_empty(),
        }
    }
}

impl Term {
    fn new(text: &str) -> Self {
        let word = text.strip_prefix('-').unwrap_or(text);
        Self {
            word: word.into(),
            is_wanted: word == text,
            span: word.parse().ok(),
            trace: word.parse().ok(),
        }
    }

    fn is_in(&self, row: &Row) -> bool {
        row.label.words.contains(&self.word)
            || row.state().contains(&self.word)
            || row.findings.iter().any(|finding| finding.problem.kind().name().contains(&self.word))
            || self.span == Some(row.span)
            || self.trace == Some(row.trace)
    }
}
