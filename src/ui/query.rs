//! Searches and sorts the rows.

use std::cmp::Reverse;

use jiff::Timestamp;
use serde::Deserialize;
use toolspan_core::event::Outcome;
use toolspan_core::ids::{SpanId, TraceId};

use super::row::Row;
use crate::report::call::CallKind;

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Query {
    /// The search words. A row must have every word, except that it must not have a word that
    /// starts with `-`.
    q: String,
    /// Keeps only the rows that the search for this text has matched so far.
    grep: String,
    server: Option<String>,
    user: Option<String>,
    client: Option<String>,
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
    /// or the search's matches do.
    pub fn order(
        &mut self,
        query: Query,
        rows: &[Row],
        version: u64,
        has_found: impl Fn(&str, SpanId) -> bool,
    ) -> &[usize] {
        let key = (query, version);
        if self.key.as_ref() != Some(&key) {
            self.order = key.0.run(rows, has_found);
            self.key = Some(key);
        }
        &self.order
    }
}

impl Query {
    fn run(&self, rows: &[Row], has_found: impl Fn(&str, SpanId) -> bool) -> Vec<usize> {
        let terms: Vec<_> = self
            .q
            .to_lowercase()
            .split_whitespace()
            .filter(|word| *word != "-")
            .map(Term::new)
            .collect();
        let is_found = |row: &Row| {
            self.only.keeps(row)
                && (self.grep.is_empty() || has_found(&self.grep, row.span))
                && self.server.as_ref().is_none_or(|server| *server == row.label.server)
                && (self.user.is_none() || self.user == row.label.user)
                && (self.client.is_none() || self.client == row.label.client)
                && terms.iter().all(|term| term.is_in(row) == term.is_wanted)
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
        // On a tie, the row that was read later comes first. That puts an agent run before its
        // first model call, which starts at the same time but ends earlier.
        found.sort_by_key(|(key, at)| (*key, Reverse(*at)));
        found.into_iter().map(|(_, at)| at).collect()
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
            Self::Failed => row.outcome.is_some_and(Outcome::is_failure),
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
