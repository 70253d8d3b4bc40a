//! Gathers a server's log entries for the calls that they belong to.
//!
//! An entry's first line decides which calls those are, so a stack trace is never divided between two.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::analysis::context::Context;
use crate::analysis::storable::Storable;
use crate::event::log::{CallLogs, ExportedLog, Log};
use crate::ids::SpanId;
use crate::record::Body;
use crate::record::carry::State;
use crate::stack_trace::continues;
use crate::text::clip;
use crate::wire::json::Object;
use crate::wire::traceparent::TraceContext;

/// A line that would make an entry longer than this begins a new one. A longer line is cut.
const MAX_ENTRY_BYTES: usize = 64 << 10;
/// Beyond either limit, a call's oldest entries are dropped, since an error comes last.
const MAX_CALL_ENTRIES: usize = 200;
const MAX_CALL_BYTES: usize = 256 << 10;
/// The most that the logs of all open calls take together. Beyond it, new entries are dropped.
const MAX_HELD_BYTES: usize = 32 << 20;
/// An entry is exported once for each of its calls. If it has more than this, it is exported once, with none.
const MAX_EXPORTED_COPIES: usize = 8;
/// An entry is finished when no line has followed it for this long.
const ENTRY_WAIT: SignedDuration = SignedDuration::from_millis(500);

#[derive(Default)]
pub struct Logs {
    by_call: BTreeMap<SpanId, CallLogs>,
    held_bytes: usize,
    latest: Option<StderrEntry>,
}

/// The entry of stderr that more lines may still join.
struct StderrEntry {
    log: Log,
    calls: Vec<TraceContext>,
    last_line: Timestamp,
}

impl Logs {
    /// Adds a line to the latest entry if it continues that, and says whether it does.
    pub fn continue_entry(&mut self, time: Timestamp, line: &str) -> bool {
        let Some(StderrEntry { log, calls, last_line }) = &mut self.latest else { return false };
        let fits = log.text.len() + line.len() < MAX_ENTRY_BYTES;
        if !fits
            || time.duration_since(*last_line) > ENTRY_WAIT
            || !continues(&log.text, line, time == *last_line)
        {
            return false;
        }
        *last_line = time;
        for call in calls {
            let entries =
                self.by_call.get_mut(&call.span).into_iter().flat_map(|logs| &mut logs.entries);
            let is_copy = |copy: &&mut Log| copy.level.is_none() && copy.time == log.time;
            if let Some(copy) = entries.rev().find(is_copy) {
                copy.text.extend(["\n", line]);
                self.held_bytes += 1 + line.len();
            }
        }
        log.text.extend(["\n", line]);
        true
    }

    pub fn begin_entry(
        &mut self,
        cx: &mut Context,
        time: Timestamp,
        line: &str,
        calls: Vec<TraceContext>,
    ) {
        self.finish_entry(cx);
        if !line.trim().is_empty() {
            let log = self.add(time, None, line, &calls);
            self.latest = Some(StderrEntry { log, calls, last_line: time });
        }
    }

    /// `body` is a whole `notifications/message`.
    pub fn add_message(&mut self, cx: &mut Context, body: &Body, calls: Vec<TraceContext>) {
        let Some(message) = body.text().and_then(Object::parse) else { return };
        let params = message.object("params");
        let Some(data) = params.get("data") else { return };
        let mut text = data.string().unwrap_or(data.text().into());
        if let Some(logger) = params.string("logger") {
            text = format!("{logger}: {text}").into();
        }
        let level = clip(&params.string("level").unwrap_or_default(), 16).into_owned();
        let log = self.add(cx.now, Some(level), &text, &calls);
        export(cx, log, calls);
    }

    pub fn of(&self, call: SpanId) -> CallLogs {
        self.by_call.get(&call).cloned().unwrap_or_default()
    }

    pub fn lacks_error(&self, call: SpanId) -> bool {
        self.by_call.get(&call).and_then(CallLogs::error_line).is_none()
    }

    pub fn take(&mut self, call: SpanId) -> CallLogs {
        let logs = self.by_call.remove(&call).unwrap_or_default();
        self.held_bytes -= bytes_in(&logs);
        logs
    }

    pub fn finish_entry(&mut self, cx: &mut Context) {
        if let Some(StderrEntry { log, calls, .. }) = self.latest.take() {
            export(cx, log, calls);
        }
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.latest.as_ref()?.last_line.checked_add(ENTRY_WAIT).ok()
    }

    pub fn expire(&mut self, cx: &mut Context) {
        if self.next_deadline().is_some_and(|deadline| deadline <= cx.now) {
            self.finish_entry(cx);
        }
    }

    pub fn store(&self) -> impl Iterator<Item = State> {
        self.by_call.iter().map(|(span, logs)| State::Logs(*span, logs.store()))
    }

    pub fn restore(&mut self, state: &State) {
        if let State::Logs(span, stored) = state {
            self.take(*span);
            let logs = CallLogs::restore(stored);
            self.held_bytes += bytes_in(&logs);
            self.by_call.insert(*span, logs);
        }
    }

    fn add(
        &mut self,
        time: Timestamp,
        level: Option<String>,
        text: &str,
        calls: &[TraceContext],
    ) -> Log {
        let log = Log {
            time,
            level,
            text: clip(text, MAX_ENTRY_BYTES).into_owned(),
            is_shared: calls.len() > 1,
        };
        for call in calls {
            let logs = self.by_call.entry(call.span).or_default();
            while logs.entries.len() >= MAX_CALL_ENTRIES
                || bytes_in(logs) + log.text.len() > MAX_CALL_BYTES
            {
                self.held_bytes -= logs.entries.remove(0).text.len();
                logs.dropped += 1;
            }
            if self.held_bytes < MAX_HELD_BYTES {
                self.held_bytes += log.text.len();
                logs.entries.push(log.clone());
            } else {
                logs.dropped += 1;
            }
        }
        log
    }
}

fn bytes_in(logs: &CallLogs) -> usize {
    logs.entries.iter().map(|log| log.text.len()).sum()
}

fn export(cx: &mut Context, log: Log, calls: Vec<TraceContext>) {
    match calls.len() {
        _ if !cx.header.spans.exports_logs => {}
        1..=MAX_EXPORTED_COPIES => {
            cx.logs.extend(
                calls.into_iter().map(|call| ExportedLog { log: log.clone(), call: Some(call) }),
            );
        }
        _ => cx.logs.push(ExportedLog { log, call: None }),
    }
}
