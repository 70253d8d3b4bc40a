//! Finds the newest calls that match a filter.

use std::collections::BTreeMap;

use toolspan_core::analysis::Replayed;
use toolspan_store::feed::Feed;

use super::row::{CallRow, table};
use crate::report::call::{CallKind, CallSummary};
use crate::report::grep::Grep;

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

impl CallList {
    pub fn read(feed: &mut Feed, filter: &Filter, limit: usize) -> Self {
        let mut list = Self::default();
        let mut newest = BTreeMap::new();
        let mut matches = 0;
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
            matches += 1;
            // An agent run begins with its first model call, and is listed before it.
            newest.insert(
                (call.start, call.kind != CallKind::Agent, matches),
                CallRow { excerpt, ..CallRow::new(&replayed, &call, is_open) },
            );
            if newest.len() > limit {
                newest.pop_first();
            }
        };
        feed.by_ref().for_each(|replayed| add(replayed, false));
        feed.pending().for_each(|replayed| add(replayed, true));
        Self {
            left_out: matches - newest.len() as u64,
            rows: newest.into_values().collect(),
            ..list
        }
    }

    pub fn table(&self) -> String {
        table(&self.rows)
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
