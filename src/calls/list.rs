//! Finds the newest calls that match a filter.

use std::collections::BTreeMap;

use toolspan_core::analysis::Replayed;
use toolspan_store::feed::Feed;

use super::grep::Grep;
use super::pairs::{Half, Pairs};
use super::row::{CallRow, table};
use crate::report::call::{CallKind, CallSummary, RecordedOrder};

pub struct Filter {
    pub tool: Option<String>,
    pub only_failed: bool,
    pub grep: Option<Grep>,
}

#[derive(Default)]
pub struct CallList {
    /// The call that began last comes last.
    pub rows: Vec<CallRow>,
    /// How many older calls matched too.
    pub left_out: u64,
    /// How many calls were searched although their bodies had not been kept.
    pub without_bodies: u64,
}

/// Keeps the calls that began last, and counts all that it is given.
struct Newest {
    kept: BTreeMap<(RecordedOrder, u64), CallRow>,
    count: u64,
    limit: usize,
}

impl CallList {
    pub fn read(feed: &mut Feed, filter: &Filter, limit: usize) -> Self {
        let mut list = Self::default();
        let mut newest = Newest { kept: BTreeMap::new(), count: 0, limit };
        // The other half of a model's tool call may be in a recording that is read later.
        let (mut pairs, mut model_tools) = (Pairs::default(), Vec::new());
        let mut add = |replayed: Replayed, is_open| {
            let Some(call) = filter.admit(&replayed) else { return };
            let mut excerpt = None;
            if let Some(grep) = &filter.grep {
                list.without_bodies +=
                    u64::from(call.kind.has_bodies() && call.request.or(call.response).is_none());
                excerpt = grep.find(&replayed.header, &replayed.event);
                if excerpt.is_none() {
                    return;
                }
            }
            let row = CallRow { excerpt, ..CallRow::new(&replayed, &call, is_open) };
            let half = Half {
                kind: row.kind,
                span: row.span_id,
                parent: row.parent_span_id,
                has_failed: call.outcome.is_failure(),
                has_findings: !row.findings.is_empty(),
            };
            if call.kind == CallKind::ModelTool {
                model_tools.push((half, call.recorded_order(), row));
            } else {
                pairs.add(half);
                newest.add(call.recorded_order(), row);
            }
        };
        feed.by_ref().for_each(|replayed| add(replayed, false));
        feed.pending().for_each(|replayed| add(replayed, true));
        for (half, order, row) in model_tools {
            if !pairs.repeats(half) {
                newest.add(order, row);
            }
        }
        Self {
            left_out: newest.count - newest.kept.len() as u64,
            rows: newest.kept.into_values().collect(),
            ..list
        }
    }

    pub fn table(&self) -> String {
        table(&self.rows)
    }
}

impl Newest {
    fn add(&mut self, order: RecordedOrder, row: CallRow) {
        self.count += 1;
        self.kept.insert((order, self.count), row);
        if self.kept.len() > self.limit {
            self.kept.pop_first();
        }
    }
}

impl Filter {
    /// Gives the event's call, unless something other than the search rules it out.
    fn admit<'a>(&self, Replayed { header, event, .. }: &'a Replayed) -> Option<CallSummary<'a>> {
        CallSummary::of(header, event).filter(|call| {
            call.kind != CallKind::Notification
                && (!self.only_failed || call.outcome.is_failure())
                && self.tool.as_ref().is_none_or(|tool| call.is_of_tool(&header.server, tool))
        })
    }
}
