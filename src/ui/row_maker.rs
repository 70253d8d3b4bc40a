//! Turns a feed's events into rows, which share their labels and their bookmarks.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use toolspan_core::analysis::Replayed;
use toolspan_core::event::Event;
use toolspan_core::ids::RecordingId;
use toolspan_store::feed::{Bookmark, Feed};

use super::row::{Label, Marks, Row};
use crate::report::call::CallSummary;

/// The most labels, and the most bookmarks, that are cached for rows to share.
const MAX_SHARED: usize = 100_000;

#[derive(Default)]
pub struct RowMaker {
    /// The one tool whose calls get rows.
    tool: Option<String>,
    /// The servers and agents that have had a row.
    pub servers: BTreeSet<String>,
    labels: HashMap<u64, Arc<Label>>,
    bookmarks: HashMap<RecordingId, Arc<Bookmark>>,
}

impl RowMaker {
    pub fn new(tool: Option<String>) -> Self {
        Self { tool, ..Self::default() }
    }

    /// `replayed` is the event that the feed has just given, or a pending one if `is_open`.
    pub fn row(&mut self, feed: &Feed, replayed: &Replayed, is_open: bool) -> Option<Row> {
        let Replayed { recording, header, event, .. } = replayed;
        let call = CallSummary::of(header, event)?;
        if self.tool.as_ref().is_some_and(|tool| !call.is_of_tool(&header.server, tool)) {
            return None;
        }
        if self.labels.len().max(self.bookmarks.len()) > MAX_SHARED {
            self.labels = HashMap::new();
            self.bookmarks = HashMap::new();
        }
        let bookmark = match self.bookmarks.entry(*recording) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(Arc::new(feed.bookmark(replayed)?)).clone(),
        };
        let [tokens_in, tokens_out] = [call.tokens_in, call.tokens_out]
            .map(|count| Some(count?.try_into().unwrap_or(u32::MAX)));
        Some(Row {
            label: self.label(&header.server, &call),
            bookmark,
            seq: call.position.seq,
            trace: call.position.own.trace,
            span: call.position.own.span,
            parent: call.position.parent,
            session: hash((recording, call.session)),
            start_micros: call.start.as_microsecond(),
            outcome: if is_open && call.is_unfinished() { None } else { Some(call.outcome) },
            millis: call.seconds_until(call.end).map(|seconds| (seconds * 1e3) as f32),
            tokens_in,
            tokens_out,
            marks: marks(event, &call),
            findings: event.own_findings().cloned().collect(),
        })
    }

    fn label(&mut self, server: &str, call: &CallSummary) -> Arc<Label> {
        let new = || {
            self.servers.insert(server.into());
            let words = [Some(server), Some(call.verb), call.target, call.user];
            Arc::new(Label {
                kind: call.kind,
                server: server.into(),
                name: call.name(),
                user: call.user.map(Into::into),
                client: call.client.map(Into::into),
                words: words.map(Option::unwrap_or_default).join(" ").to_lowercase(),
            })
        };
        self.labels
            .entry(hash((server, call.kind, call.verb, call.target, call.user, call.client)))
            .or_insert_with(new)
            .clone()
    }
}

fn marks(event: &Event, call: &CallSummary) -> Marks {
    let turn = match event {
        Event::Model(call) if call.opening.callers.is_none() => Some(call),
        _ => None,
    };
    Marks {
        turn: turn.and_then(|call| call.opening.turn.try_into().ok()),
        side_call: turn.is_some_and(|call| call.request().is_side_call()),
        rough: call.is_rough,
        at_least: call.is_lower_bound,
        uncounted: matches!(event, Event::Operation(it) if it.response().is_some_and(|it| it.cut)),
    }
}

fn hash(value: impl std::hash::Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
