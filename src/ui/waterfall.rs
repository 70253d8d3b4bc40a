//! Finds the spans that belong with a call: those of its run, its trace or its session.

use std::collections::HashMap;
use std::iter::successors;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use toolspan_core::ids::SpanId;

use super::row::Row;
use crate::report::call::CallKind;

/// A longer waterfall is divided into parts of this many spans.
const MAX_ROWS: usize = 1000;
/// Parents come from the traffic, so they may form a circle.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// The call's agent run with its sub-agents, or else its trace.
    Run,
    Trace,
    Session,
}

/// The spans of one trace, by id.
pub struct Trace<'a>(HashMap<SpanId, &'a Row>);

impl<'a> Trace<'a> {
    pub fn of(row: &Row, rows: &'a [Row]) -> Self {
        Self(rows.iter().filter(|it| it.trace == row.trace).map(|it| (it.span, it)).collect())
    }

    pub fn has_several_spans(&self) -> bool {
        self.0.len() > 1
    }

    pub fn parent(&self, row: &Row) -> Option<&'a Row> {
        self.0.get(&row.parent?).copied()
    }

    /// The first spans directly under `row`, in their recorded order.
    pub fn children(&self, row: &Row) -> Vec<&'a Row> {
        let mut children: Vec<_> =
            self.0.values().copied().filter(|it| it.parent == Some(row.span)).collect();
        children.sort_by_key(|it| it.recorded_order());
        children.truncate(MAX_ROWS);
        children
    }

    /// The runs that `row` is part of, the nearest first.
    pub fn runs(&self, row: &'a Row) -> impl Iterator<Item = &'a Row> {
        let upwards = successors(Some(row), |row| self.parent(row)).take(MAX_DEPTH);
        upwards.filter(|row| row.label.kind == CallKind::Agent)
    }
}

/// All the rows that belong with `chosen`, in their recorded order.
pub fn members<'a>(rows: &'a [Row], chosen: &'a Row, scope: Scope) -> Vec<&'a Row> {
    let trace = Trace::of(chosen, rows);
    let run = trace.runs(chosen).next().filter(|_| scope == Scope::Run);
    let belongs = |row: &&'a Row| match scope {
        Scope::Session => row.session == chosen.session,
        Scope::Run | Scope::Trace => {
            row.trace == chosen.trace
                && run.is_none_or(|run| trace.runs(row).any(|it| it.span == run.span))
        }
    };
    let mut members: Vec<_> = rows.iter().filter(belongs).collect();
    members.sort_by_key(|row| row.recorded_order());
    members
}

/// The part of the waterfall that holds the span `near`, or else `chosen`.
pub fn part(rows: &[Row], chosen: &Row, scope: Scope, near: Option<SpanId>) -> Value {
    let (members, trace) = (members(rows, chosen, scope), Trace::of(chosen, rows));
    let find = |span| members.iter().position(|row| row.span == span);
    let from = near.and_then(find).or(find(chosen.span)).unwrap_or(0) / MAX_ROWS * MAX_ROWS;
    let now = Timestamp::now();
    let id_at = |at: usize| Some(members.get(at)?.span);
    json!({
        "of": chosen.json(now),
        "run": trace.runs(chosen).next().map(|run| run.json(now)),
        "total": members.len(),
        "trace_total": trace.0.len(),
        "from": from,
        "earlier": from.checked_sub(1).and_then(id_at),
        "later": id_at(from + MAX_ROWS),
        "rows": Vec::from_iter(members[from..].iter().take(MAX_ROWS).map(|row| row.json(now))),
    })
}

/// The spans that belong with `chosen`. If there are too many, those on both sides of it.
pub fn around(rows: &[Row], chosen: &Row, scope: Scope) -> Value {
    let (members, now) = (members(rows, chosen, scope), Timestamp::now());
    let at = members.iter().position(|row| row.span == chosen.span).unwrap_or(0);
    let from = at.saturating_sub(MAX_ROWS / 2).min(members.len().saturating_sub(MAX_ROWS));
    let shown = Vec::from_iter(members[from..].iter().take(MAX_ROWS).map(|row| row.json(now)));
    json!({"total": members.len(), "rows": shown})
}
