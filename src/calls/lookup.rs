//! Finds the call or the trace that the start of an id stands for.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::{self, Display};
use std::str::FromStr;

use anyhow::{Result, bail};
use serde::Serialize;
use toolspan_core::analysis::Replayed;
use toolspan_core::event::Event;
use toolspan_core::ids::{SpanId, TraceId};
use toolspan_core::text::counted;
use toolspan_store::feed::Feed;

use super::detail::{Detail, Limits};
use super::row::{CallRow, table};
use crate::report::call::{CallSummary, RecordedOrder};

const OF_CALL: Limits = Limits { text_bytes: 8 << 10, has_attributes: true };
const IN_TRACE: Limits = Limits { text_bytes: 1 << 10, has_attributes: false };
const NO_LIMITS: Limits = Limits { text_bytes: usize::MAX, has_attributes: true };
/// The most calls that are shown of a trace, or listed inside a call.
const MAX_CALLS: usize = 100;
/// An ambiguous id's error names at most this many calls and traces.
const MAX_CANDIDATES: usize = 5;
/// Deeper calls are not indented further.
const MAX_DEPTH: usize = 10;

/// The first hex digits of an id, each as its value.
#[derive(Clone)]
pub struct IdPrefix(Vec<u8>);

#[derive(Serialize)]
#[serde(untagged)]
pub enum Shown {
    Call {
        #[serde(flatten)]
        call: Box<Detail>,
        /// The calls that were made directly inside this one.
        children: Vec<CallRow>,
        children_left_out: u64,
    },
    Trace {
        trace_id: TraceId,
        calls: Vec<Detail>,
        calls_left_out: u64,
    },
}

/// Keeps the calls that began first.
struct Earliest<T> {
    kept: BTreeMap<(RecordedOrder, u64), T>,
    count: u64,
    limit: usize,
}

impl IdPrefix {
    /// Whether [`Shown::find`] has any use for the event.
    pub fn concerns(&self, event: &Event) -> bool {
        event.position().is_some_and(|position| {
            self.begins(&position.own.span.0)
                || self.begins(&position.own.trace.0)
                || position.parent.is_some_and(|parent| self.begins(&parent.0))
        })
    }

    fn begins(&self, id: &[u8]) -> bool {
        let digits = id.iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
        digits.take(self.0.len()).eq(self.0.iter().copied())
    }
}

impl FromStr for IdPrefix {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = text.chars().map(|digit| Some(digit.to_digit(16)? as u8));
        (digits.collect::<Option<Vec<_>>>().filter(|digits| !digits.is_empty()).map(Self))
            .ok_or("an id is made of hex digits; `toolspan calls` lists the ids")
    }
}

impl Display for IdPrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|digit| write!(f, "{digit:x}"))
    }
}

impl Shown {
    /// Fails if `id` could mean several calls or traces.
    pub fn find(
        feed: &mut Feed,
        id: &IdPrefix,
        tool: Option<&str>,
        is_full: bool,
    ) -> Result<Option<Self>> {
        let (of_call, in_trace, limit) = if is_full {
            (NO_LIMITS, NO_LIMITS, usize::MAX)
        } else {
            (OF_CALL, IN_TRACE, MAX_CALLS)
        };
        let mut candidates = BTreeSet::new();
        let (mut found, mut trace) = (None, None);
        let (mut calls, mut children) = (Earliest::new(limit), Earliest::new(limit));
        let mut add = |replayed: Replayed, is_open| {
            let Some(call) = CallSummary::of(&replayed.header, &replayed.event) else {
                return Ok(());
            };
            if tool.is_some_and(|tool| !call.is_of_tool(&replayed.header.server, tool)) {
                return Ok(());
            }
            let own = &call.position.own;
            if id.begins(&own.span.0) {
                candidates.insert(format!("the call {}", own.span));
                found = Some(Box::new(Detail::new(&replayed, &call, is_open, of_call)));
            }
            if id.begins(&own.trace.0) {
                candidates.insert(format!("the trace {}", own.trace));
                trace = Some(own.trace);
                calls.add(&call, Detail::new(&replayed, &call, is_open, in_trace));
            }
            if call.position.parent.is_some_and(|parent| id.begins(&parent.0)) {
                children.add(&call, CallRow::new(&replayed, &call, is_open));
            }
            if candidates.len() < MAX_CANDIDATES { Ok(()) } else { Err(", among others") }
        };
        let read = feed.by_ref().try_for_each(|replayed| add(replayed, false));
        let read = read.and_then(|()| feed.pending().try_for_each(|replayed| add(replayed, true)));
        if candidates.len() > 1 {
            let (named, more) =
                (Vec::from_iter(candidates).join(" or "), read.err().unwrap_or_default());
            bail!("{id} is ambiguous: it could mean {named}{more}; give more of the id");
        }
        if let Some(call) = found {
            let (mut children, children_left_out) = children.finish();
            children.retain(|child| child.parent_span_id == Some(call.row.span_id));
            return Ok(Some(Self::Call { call, children, children_left_out }));
        }
        let (calls, calls_left_out) = calls.finish();
        Ok(trace.map(|trace_id| Self::Trace { trace_id, calls, calls_left_out }))
    }

    /// Whether anything was left out that `--full` would show.
    pub fn is_cut(&self) -> bool {
        let (Self::Call { children_left_out: left_out, .. }
        | Self::Trace { calls_left_out: left_out, .. }) = self;
        *left_out > 0 || self.details().iter().any(|call| !call.bytes_left_out.is_empty())
    }

    pub fn lacks_bodies(&self) -> bool {
        self.details().iter().any(Detail::lacks_bodies)
    }

    fn details(&self) -> &[Detail] {
        match self {
            Self::Call { call, .. } => std::slice::from_ref(call),
            Self::Trace { calls, .. } => calls,
        }
    }
}

impl Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let left_out = match self {
            Self::Call { call, children, children_left_out } => {
                write!(f, "{call}  {:<9} {}", "trace", call.row.trace_id)?;
                if !children.is_empty() {
                    write!(f, "\n\nInside this call:\n{}", table(children))?;
                }
                children_left_out
            }
            Self::Trace { trace_id, calls, calls_left_out } => {
                let count = calls.len() as u64 + calls_left_out;
                write!(f, "Trace {trace_id}, with {}", counted(count, "call"))?;
                for (depth, call) in as_tree(calls) {
                    writeln!(f)?;
                    for line in call.to_string().lines() {
                        write!(f, "\n{}{line}", "    ".repeat(depth.min(MAX_DEPTH)))?;
                    }
                }
                calls_left_out
            }
        };
        match left_out {
            0 => Ok(()),
            count => write!(f, "\n\n[{} left out]", counted(*count, "later call")),
        }
    }
}

/// Puts each call after its parent, with its depth. Traffic names the parents, so they may form a circle.
fn as_tree(calls: &[Detail]) -> Vec<(usize, &Detail)> {
    let spans = BTreeSet::from_iter(calls.iter().map(|call| call.row.span_id));
    let mut by_parent = HashMap::<Option<SpanId>, Vec<_>>::new();
    for call in calls {
        let parent = call.row.parent_span_id.filter(|parent| spans.contains(parent));
        by_parent.entry(parent).or_default().push(call);
    }
    let mut tree = Vec::new();
    for top in [None].into_iter().chain(spans.into_iter().map(Some)) {
        let mut children = |parent, depth| {
            by_parent.remove(&parent).into_iter().flatten().rev().map(move |call| (depth, call))
        };
        let mut stack = Vec::from_iter(children(top, 0));
        while let Some((depth, call)) = stack.pop() {
            tree.push((depth, call));
            stack.extend(children(Some(call.row.span_id), depth + 1));
        }
    }
    tree
}

impl<T> Earliest<T> {
    fn new(limit: usize) -> Self {
        Self { kept: BTreeMap::new(), count: 0, limit }
    }

    fn add(&mut self, call: &CallSummary, item: T) {
        self.count += 1;
        self.kept.insert((call.recorded_order(), self.count), item);
        if self.kept.len() > self.limit {
            self.kept.pop_last();
        }
    }

    /// Gives what was kept, and how many were not.
    fn finish(self) -> (Vec<T>, u64) {
        let left_out = self.count - self.kept.len() as u64;
        (self.kept.into_values().collect(), left_out)
    }
}
